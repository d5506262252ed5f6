// Parses the command line of `reticle`, runs the command, and chooses the exit code.

#include <charconv>
#include <cmath>
#include <iostream>
#include <map>

#include "cli/commands/commands.h"
#include "cli/fatal_errors.h"
#include "cli/flags.h"
#include "cli/standard_output.h"
#include "client/session/server_flags.h"
#include "core/model/limit_checks.h"
#include "util/process.h"
#include "util/status_macros.h"

namespace reticle::cli {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitBadInput = 2;
// These two codes are EX_TEMPFAIL and EX_NOPERM of sysexits.h.
constexpr int kExitTryAgain = 75;
constexpr int kExitNotAllowed = 77;

int ExitCode(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return 0;
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kOutOfRange:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kPermissionDenied:
    case absl::StatusCode::kFailedPrecondition:
      return kExitBadInput;
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kDeadlineExceeded:
      return kExitTryAgain;
    case absl::StatusCode::kUnauthenticated:
      return kExitNotAllowed;
    default:
      return kExitFailure;
  }
}

// Reports how a command ended, and returns the exit code.
int Conclude(absl::Status status) {
  status.Update(FlushStandardOutput());
  if (!status.ok()) std::cerr << "reticle: " << status.message() << '\n';
  return ExitCode(status);
}

CLI::Option* AddTemplateFlags(CLI::App& app, std::string& template_file, Recipe& recipe) {
  CLI::Option* file =
      app.add_option("--template", template_file, "One picture of a reticle, to be rotated")
          ->type_name("FILE");
  AddCount(app, "--count", recipe.count, 1, WidestLimits().reticles_per_set,
           "Rotations of the template")
      ->needs(file);
  AddSize(app, recipe.shape, "Their size, if not the template's")->needs(file);
  AddChoice<Interpolation>(app, "--interpolation", recipe.interpolation,
                           {{"nearest", Interpolation::kNearest},
                            {"bilinear", Interpolation::kBilinear},
                            {"bicubic", Interpolation::kBicubic},
                            {"area", Interpolation::kArea}},
                           "How the template is read between its pixels")
      ->needs(file);
  return file;
}

void AddOrderFlag(CLI::App& app, formats::FileOrder& order) {
  AddChoice<formats::FileOrder>(
      app, "--order", order,
      {{"numeric", formats::FileOrder::kNumeric}, {"given", formats::FileOrder::kGiven}},
      "Of several files: frame2 before frame10, or as they are given");
}

// Returns the option --layers.
CLI::Option* AddSceneFlags(CLI::App& app, SceneOptions& options) {
  CLI::Option* files =
      app.add_option("--scene", options.files, "Images, stacks or folders, as successive frames")
          ->type_name("FILE");
  CLI::Option* layers =
      app.add_option("--layers", options.layers,
                     "Images to draw over the scene: a table with the columns frame, image, index, "
                     "dx, dy, angle, scale, gain, mode")
          ->type_name("FILE.csv")
          ->check([](const std::string& path) { return path.empty() ? "the name is empty" : ""; });
  AddSize(app, options.size, "A dark scene of this size, in place of --scene", "--scene-size")
      ->needs(layers)
      ->excludes(files);
  AddChoice<Missing>(app, "--missing", options.missing,
                     {{"nan", Missing::kNan}, {"skip", Missing::kSkip}},
                     "Whether a scene's pixel that is NaN stays so, or counts as 0");
  AddOrderFlag(app, options.order);
  return layers;
}

void AddStackOutputFlag(CLI::App& app, std::string& output) {
  app.add_option("--output", output, "A stack as .npy or .tif, or a contact sheet as .png")
      ->type_name("FILE")
      ->required();
}

absl::Status CheckSceneFlags(const SceneOptions& options) {
  if (!options.files.empty() || options.size != Shape{}) return absl::OkStatus();
  return absl::InvalidArgumentError("--scene is required, or --scene-size with --layers");
}

// Parses the numbers on either side of a colon. An empty side leaves its number as it is.
template <typename T>
bool ParseEnds(const std::string& text, T& low, T& high) {
  const std::vector<std::string> ends = absl::StrSplit(text, ':');
  const auto parse = [](const std::string& end, T& number) {
    const auto [stop, error] = std::from_chars(end.data(), end.data() + end.size(), number);
    return end.empty() || (error == std::errc() && stop == end.data() + end.size());
  };
  return ends.size() == 2 && parse(ends[0], low) && parse(ends[1], high);
}

void AddPlotFlags(CLI::App& app, RunOptions& options) {
  CLI::Option* plot =
      app.add_option("--plot", options.plot, "Draws the signal")->type_name("FILE.svg");
  const auto set_range = [&options](const std::string& text) {
    auto& [first, last] = options.plot_range.emplace();
    if (ParseEnds(text, first, last) && first >= 0 && first <= last) return;
    throw CLI::ValidationError("--plot-range",
                               "give FIRST:LAST, whole numbers from 0, as in 100:299");
  };
  app.add_option_function<std::string>("--plot-range", set_range,
                                       "Draws only these frames, if each mask has a trace, or else "
                                       "these samples; both ends count")
      ->type_name("FIRST:LAST")
      ->needs(plot);
  const auto set_scale = [&options](const std::string& text) {
    auto& [low, high] = options.plot_scale.emplace(formats::PlotScale{NAN, NAN});
    if (ParseEnds(text, low, high) && std::isfinite(low) && std::isfinite(high) && low < high)
      return;
    throw CLI::ValidationError("--plot-scale", "give LOW:HIGH, the lesser first, as in 0:1e6");
  };
  app.add_option_function<std::string>("--plot-scale", set_scale,
                                       "The radiances at the ends of every axis or grey scale")
      ->type_name("LOW:HIGH")
      ->needs(plot);
}

void AddSampleFlags(CLI::App& app, SampleOptions& options) {
  CLI::Option* reticles = app.add_option("--reticles", options.reticles,
                                         "Images, stacks, folders or sparse matrices, as one set")
                              ->type_name("FILE");
  AddTemplateFlags(app, options.template_file, options.recipe)->excludes(reticles);
  CLI::Option* samples = app.add_option("--samples", options.samples,
                                        "A table with the columns frame, reticle or angle, dx, dy, "
                                        "id; offsets may lie between pixels")
                             ->type_name("FILE.csv");
  app.add_option("--frame-offsets", options.frame_offsets,
                 "A table with the columns frame, dx, dy, which moves all of each frame's samples")
      ->type_name("FILE.csv");
  const auto per_frame = [&options](const std::string& text) {
    if (text == "all") return;
    options.per_frame =
        ParseCount<int32_t>("--per-frame", text, 1, WidestLimits().samples_per_frame);
  };
  app.add_option_function<std::string>("--per-frame", per_frame,
                                       "A spin scan that goes on from frame to frame")
      ->type_name("N|all")
      ->default_str("all")
      ->excludes(samples);
  AddChoice<Edge>(app, "--edge", options.edge, {{"error", Edge::kError}, {"zero", Edge::kZero}},
                  "What a reticle sees past the edge of the scene");
}

absl::Status CheckSampleFlags(const SampleOptions& options) {
  if (!options.reticles.empty() || !options.template_file.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError("give --reticles or --template");
}

Action AddRunFlags(CLI::App& app) {
  const auto options = std::make_shared<RunOptions>();
  AddSceneFlags(app, options->scenes);
  AddSampleFlags(app, options->sampling);
  app.add_option("--output", options->output, ".csv, .npy, or - for CSV on standard output")
      ->type_name("FILE");
  AddPlotFlags(app, *options);
  app.add_option("--label", options->label, "Names the job on the server");
  AddServiceFlags(app, options->service);
  return [options] {
    RETICLE_RETURN_IF_ERROR(CheckSceneFlags(options->scenes));
    RETICLE_RETURN_IF_ERROR(CheckSampleFlags(options->sampling));
    if (options->output.empty() && options->plot.empty()) {
      return absl::InvalidArgumentError("give --output or --plot");
    }
    return AsSeenFrom(options->service, Run(*options));
  };
}

Action AddAdjointFlags(CLI::App& app) {
  const auto options = std::make_shared<AdjointOptions>();
  app.add_option("--signal", options->signal,
                 "What `reticle run` wrote, or any weights: a list, or a row for each image")
      ->type_name("FILE")
      ->required();
  AddChoice<FastestAxis>(
      app, "--fastest-axis", options->fastest_axis,
      {{"first", FastestAxis::kFirst}, {"last", FastestAxis::kLast}},
      "How the frames of a scan's signal are counted: first for MATLAB's scenes");
  AddSampleFlags(app, options->sampling);
  AddOrderFlag(app, options->order);
  AddSize(app, options->scene_size, "The images' size, if not the reticles'", "--scene-size");
  AddStackOutputFlag(app, options->output);
  app.add_option("--label", options->label, "Names the job on the server");
  AddServiceFlags(app, options->service);
  return [options] {
    RETICLE_RETURN_IF_ERROR(CheckSampleFlags(options->sampling));
    return AsSeenFrom(options->service, Adjoint(*options));
  };
}

Action AddComposeFlags(CLI::App& app) {
  const auto options = std::make_shared<ComposeOptions>();
  AddSceneFlags(app, options->scenes)->required();
  AddStackOutputFlag(app, options->output);
  app.add_option("--label", options->label, "Names the job on the server");
  AddServiceFlags(app, options->service);
  return [options] {
    RETICLE_RETURN_IF_ERROR(CheckSceneFlags(options->scenes));
    return AsSeenFrom(options->service, Compose(*options));
  };
}

Action AddInfoFlags(CLI::App& app) {
  const auto file = std::make_shared<std::string>();
  const auto service = std::make_shared<ServiceOptions>();
  CLI::Option* named =
      app.add_option("file", *file, "An image, a stack or a folder")->type_name("");
  AddServiceFlags(app, *service);
  named->excludes("--target");
  return [=] {
    return file->empty() ? DescribeService(*service) : WithoutServerFlags(DescribeFile(*file));
  };
}

Action AddRotateFlags(CLI::App& app) {
  const auto options = std::make_shared<RunOptions>();
  AddTemplateFlags(app, options->sampling.template_file, options->sampling.recipe)->required();
  AddStackOutputFlag(app, options->output);
  return [options] {
    return WithoutServerFlags(
        WriteRotations(options->sampling.template_file, options->sampling.recipe, options->output));
  };
}

int Main(int argc, char** argv) {
  CLI::App app("Radiances behind moving masks.", "reticle");
  app.set_version_flag("--version", RETICLE_VERSION);
  app.footer(
      "Images are named FILE[:NAME][:KEY=VALUE]..., where NAME is one of a file's arrays. Keys:\n"
      "channel=N|alpha|all, axes=yxf, max=N, invert=yes, raw=yes; for text labels=yes and\n"
      "header=yes; for sparse matrices shape=HxW and pixels=by-row|by-column; and for raw files\n"
      "shape=HxW, type=uint16, skip=BYTES, order=big.\n\n"
      "Exit codes: 0 done, 1 failed, 2 bad input, 75 try again, 77 bad credentials.");
  app.require_subcommand(1);
  std::map<const CLI::App*, Action> actions;
  const auto add = [&](const char* name, const char* help, Action (*add_flags)(CLI::App&)) {
    CLI::App* command = app.add_subcommand(name, help);
    actions[command] = add_flags(*command);
  };
  add("run", "Compute the signal of scenes behind reticles", AddRunFlags);
  add("adjoint", "Turn a signal back into images: the transpose of run", AddAdjointFlags);
  add("compose", "Write scenes with their layers drawn", AddComposeFlags);
  add("load", "Measure a service under simulated clients", AddLoadFlags);
  add("info", "Describe a file, or every node of a service", AddInfoFlags);
  add("rotate", "Write a template's rotations to a file", AddRotateFlags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Conclude(absl::OkStatus()) : kExitBadInput;
  }
  return Conclude(actions.at(app.get_subcommands().front())());
}

}  // namespace
}  // namespace reticle::cli

int main(int argc, char** argv) {
  reticle::cli::InstallFatalErrorHandlers();
  reticle::cli::PrepareOutputs();
  reticle::PrepareProcess();
  return reticle::cli::Main(argc, argv);
}
