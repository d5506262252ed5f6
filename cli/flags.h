// Defines the flags that several commands share.
#ifndef RETICLE_CLI_FLAGS_H_
#define RETICLE_CLI_FLAGS_H_

#include <CLI/CLI.hpp>
#include <functional>
#include <string>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cli/service.h"
#include "util/number_flags.h"

namespace reticle::cli {

// What a subcommand does, once its flags are parsed.
using Action = std::function<absl::Status()>;

// Adds a flag whose value is one of the named choices.
template <typename T>
CLI::Option* AddChoice(CLI::App& app, const char* flag, T& value,
                       const std::vector<std::pair<std::string, T>>& choices, const char* help) {
  std::vector<std::string> names;
  std::string initial;
  for (const auto& [name, choice] : choices) {
    names.push_back(name);
    if (choice == value) initial = name;
  }
  const auto set = [&value, choices](const std::string& given) {
    for (const auto& [name, choice] : choices) {
      if (name == given) value = choice;
    }
  };
  return app.add_option_function<std::string>(flag, set, help)
      ->transform(CLI::IsMember(names, CLI::ignore_case).description(""))
      ->type_name(absl::StrJoin(names, "|"))
      ->default_str(initial);
}

inline CLI::Option* AddSize(CLI::App& app, Shape& shape, const char* help,
                            const char* flag = "--size") {
  const auto set = [&shape, flag](const std::string& text) {
    const std::vector<std::string> sides =
        absl::StrSplit(text, absl::MaxSplits(absl::ByAnyChar("xX"), 1));
    shape = {ParseCount<int32_t>(flag, sides.front(), 1, kMaxSide),
             ParseCount<int32_t>(flag, sides.back(), 1, kMaxSide)};
  };
  return app.add_option_function<std::string>(flag, set, help)->type_name("N|HxW");
}

inline void AddServiceFlags(CLI::App& app, ServiceOptions& options) {
  ClientOptions& client = options.client;
  app.option_defaults()->group("Service (a token comes from RETICLE_TOKEN, or --token-file)");
  app.add_option(
         "--target", client.target,
         "Servers, and local: for this process too; or RETICLE_TARGET; with neither, this process")
      ->type_name("ADDR[,ADDR...]");
  app.add_option("--token-file", client.token_file, "Or RETICLE_TOKEN_FILE")->type_name("FILE");
  app.add_option("--ca", client.ca, "Use TLS, trusting this CA or \"system\"; or RETICLE_CA")
      ->type_name("FILE");
  app.add_option("--cert", client.certificate, "A client certificate; or RETICLE_CERT")
      ->type_name("FILE");
  app.add_option("--key", client.key, "Its key; or RETICLE_KEY")->type_name("FILE");
  app.add_flag("--insecure", client.insecure,
               "Let a token leave this host without TLS; or RETICLE_INSECURE=1");
  AddSeconds(app, "--timeout", client.timeout, 0.01, "Give up a node that is silent for so long");
  AddSeconds(app, "--retry-for", client.retry_budget, 0, "Fail after so long with no progress");
  AddSeconds(app, "--keepalive", client.keepalive, 0.1, "Ping a silent node this often");
  AddChoice<std::string>(app, "--backend", options.embedded.backend,
                         {{"auto", "auto"}, {"cuda", "cuda"}, {"cpu", "cpu"}},
                         "In this process: where to compute");
  AddCount(app, "--device", options.embedded.device, 0, 1024, "In this process: the CUDA device");
  AddCount(app, "--threads", options.embedded.threads, 1, 1024,
           "In this process: threads on the CPU");
}

Action AddLoadFlags(CLI::App& app);

}  // namespace reticle::cli

#endif  // RETICLE_CLI_FLAGS_H_
