// Defines the flags of `reticle load`.
#include "cli/flags.h"
#include "cli/load/command.h"

namespace reticle::cli {
namespace {

constexpr int kMostClients = 16384;
constexpr int kStudyRepeats = 30;

void AddWorkFlags(CLI::App& app, load::Work& work) {
  app.option_defaults()->group("Each client's work");
  AddSize(app, work.reticle, "Of a reticle")->default_str("512");
  AddChoice<load::ScanKind>(
      app, "--scan", work.scan,
      {{"spin", load::ScanKind::kSpin}, {"conical", load::ScanKind::kConical}},
      "Conical has a scene of twice the size, random reticles and offsets");
  AddChoice<load::Update>(app, "--update", work.update,
                          {{"static", load::Update::kStatic},
                           {"point", load::Update::kPoint},
                           {"changing", load::Update::kChanging},
                           {"layers", load::Update::kLayers}},
                          "What changes in each frame: nothing, two pixels, all, or 17 layers");
  std::vector<std::pair<std::string, PixelType>> types;
  for (const PixelType type : kPixelTypes) types.emplace_back(ToString(type), type);
  AddChoice(app, "--type", work.type, types, "Of the scene's pixels");
  AddCount(app, "--samples", work.samples, 1, 1 << 24, "In a frame");
  AddCount(app, "--reticles", work.reticles, 1, 1 << 24, "In the set");
  AddCount(app, "--radius", work.radius, 0, kMaxSide,
           "The largest conical offset, if not the whole range");
  app.add_flag("--subpixel", work.subpixel, "Put the conical offsets between pixels");
  app.add_flag("--rectangles", work.rectangles, "Tell the library what changed");
  app.add_flag("--distinct-sets", work.distinct_sets, "Give each client a set of its own");
}

void AddPaceFlags(CLI::App& app, load::Pace& pace) {
  app.option_defaults()->group("Pace (a closed loop by default)");
  CLI::Option* duration =
      AddSeconds(app, "--duration", pace.duration, 0.001, "Measure for so long");
  AddCount(app, "--frames", pace.frames, 1, INT32_MAX, "Or so many frames of each client")
      ->excludes(duration);
  AddSeconds(app, "--warm-up", pace.warm_up, 0, "Run unmeasured for so long first");
  CLI::Option* think = AddSeconds(app, "--think", pace.think, 0, "Pause after each answer");
  AddReal(app, "--rate", pace.rate, 1e-3, 1e7,
          "Frames a second of each client; latency counts from when due")
      ->excludes(think);
  app.add_flag("--poisson", pace.poisson, "Make that rate a Poisson process")->needs("--rate");
  AddCount(app, "--pipeline", pace.depth, 1, 1024, "Frames that a closed loop keeps in flight")
      ->excludes("--rate")
      ->excludes(think);
}

}  // namespace

Action AddLoadFlags(CLI::App& app) {
  const auto options = std::make_shared<load::LoadOptions>();
  const auto set_clients = [options](const std::string& text) {
    options->clients.clear();
    for (const absl::string_view count : absl::StrSplit(text, ',')) {
      options->clients.push_back(ParseCount<int>("--clients", std::string(count), 1, kMostClients));
    }
  };
  app.add_option_function<std::string>("--clients", set_clients,
                                       "Each on its own connection; several counts make a sweep")
      ->type_name("N[,N...]")
      ->default_str("1");
  CLI::Option* repeats = AddCount(app, "--repeats", options->repeats, 1, INT32_MAX,
                                  "Of each measurement; two or more give 90% confidence intervals");
  AddReal(app, "--precision", options->precision, 0, 1,
          "Stop repeating once the rate is known to this fraction, such as 0.02");
  AddCount(app, "--verify", options->verify, 1, 1 << 20,
           "Answers to check in each measurement; at least one of each client");
  app.add_flag("--json", options->json, "Print one JSON object, not a table");
  CLI::Option* study = app.add_flag(
      "--study", options->study,
      "The standard study: three sizes, both scans, three updates; 1000 frames, up to 30 repeats");
  app.add_flag("--capacity", options->capacity,
               "Find the most clients, up to --clients or 1024, that each hold --rate or 250")
      ->excludes(study);
  AddSeconds(app, "--p99-under", options->p99_under, 1e-6, "The latency that they must keep")
      ->needs("--capacity");
  AddWorkFlags(app, options->work);
  AddPaceFlags(app, options->pace);
  AddServiceFlags(app, options->service);
  for (const char* varied : {"--size", "--scan", "--update"}) study->excludes(varied);

  return [&app, options, repeats] {
    if (options->work.subpixel && options->work.scan != load::ScanKind::kConical) {
      return absl::InvalidArgumentError("--subpixel needs --scan conical");
    }
    if (options->study && repeats->empty()) {
      options->repeats = kStudyRepeats;
      if (app.count("--precision") == 0) options->precision = 0.02;
    }
    if (options->study && app.count("--duration") + app.count("--frames") == 0) {
      options->pace.frames = 1000;
    }
    if (options->capacity && app.count("--clients") == 0) options->clients = {1024};
    if (options->capacity && options->pace.rate == 0) options->pace.rate = 250;
    return AsSeenFrom(options->service, load::Run(*options));
  };
}

}  // namespace reticle::cli
