#include "core/inputs/image/image_input.h"

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/formats/model_folder.h"
#include "core/inputs/companions.h"
#include "core/inputs/image/picture.h"
#include "core/inputs/sample.h"
#include "core/inputs/settings.h"
#include "core/inputs/sizes.h"

namespace hookscope {
namespace {

constexpr int64_t kUsualSide = 224;

/// The last three axes of an input, in whichever order it has them.
struct Layout {
  Dimension height;
  Dimension width;
  int64_t channels = 3;
  bool hasChannelsLast = false;
};

Layout layoutOf(const Value& input) {
  if (!input.shape) return {};
  if (input.shape->size() >= 3) {
    const Dimension* const axes = &input.shape->back() - 2;
    const auto isChannels = [](const Dimension& axis) { return axis.size == 3 || (isFixed(axis) && axis.size == 1); };
    const bool isLast = isChannels(axes[2]) && (!isChannels(axes[0]) || axes[2].size > axes[0].size);
    if (isLast) return {axes[0], axes[1], axes[2].size, true};
    if (isChannels(axes[0]) || !isFixed(axes[0])) return {axes[1], axes[2], isChannels(axes[0]) ? axes[0].size : 3};
  }
  throw error("its shape {} is not that of an image", declaredShape(input))
      .withHint("An image needs 1 or 3 channels, before or after its height and width.");
}

int64_t nearestAllowed(const Dimension& dimension, int64_t size) {
  return isFixed(dimension) ? dimension.size : std::min(std::max(size, dimension.least), dimension.most);
}

PictureSize nearestAllowed(const Layout& layout, PictureSize size) {
  return {nearestAllowed(layout.height, size.height), nearestAllowed(layout.width, size.width)};
}

/// With its proportions kept, and its longer side at most `longest`, if that is not 0.
PictureSize withShortSide(PictureSize size, int64_t side, int64_t longest = 0) {
  const double shorter = std::min(size.height, size.width);
  const double longer = std::max(size.height, size.width);
  const double exact = longest > 0 && longer / shorter * side > longest ? longest * shorter / longer : side;
  const int64_t newShorter = std::max<int64_t>(1, std::llrint(exact));
  if (newShorter == shorter) return size;
  const auto newLonger = static_cast<int64_t>(exact * longer / shorter);
  return size.height <= size.width ? PictureSize{newShorter, newLonger} : PictureSize{newLonger, newShorter};
}

/// What preprocessor_config.json asks for. Older files leave out whatever is usual for their kind of processor.
class Recipe {
 public:
  Recipe(const Path& model, const ImageSettings& own) : own_(own) {
    checkImageSettings(own);
    const std::optional<Path> file = findCompanion(model, {"preprocessor_config.json"});
    if (!file) return;
    file_ = file->string();
    config_ = Settings::read(*file);
    const Settings modelConfig = Settings::read(fileBeside(*file, "config.json"));
    explained([&] {
      const Settings type = config_["image_processor_type"].orElse(config_["feature_extractor_type"]);
      kind_ = lowerCase(type.orElse(modelConfig["model_type"]).text());
      std::erase(kind_, '_');
      kind_.resize(std::min({kind_.size(), kind_.find("imageprocessor"), kind_.find("featureextractor")}));
      refuseUnknownSteps();
    });
  }

  Picture frame(const Picture& whole, const Layout& layout) const {
    return explained([&] {
      Framing framing = config_ ? configuredFraming(whole.size) : usualFraming(layout);
      if (!own_.resize.empty() || !own_.crop.empty()) framing = ownFraming(framing, whole.size, layout);
      // The model's own size wins, with the same share of the picture kept.
      const PictureSize wanted = framing.crop.value_or(framing.size);
      const PictureSize allowed = nearestAllowed(layout, wanted);
      if (!framing.crop) framing.size = allowed;
      if (framing.crop && allowed != wanted) {
        const double scale = std::max(1.0 * allowed.height / wanted.height, 1.0 * allowed.width / wanted.width);
        framing = {{std::llround(framing.size.height * scale), std::llround(framing.size.width * scale)}, allowed};
      }
      const Picture picture = resized(layout.channels == 1 ? greyed(whole) : whole, framing.size, resampling());
      return cropped(picture, margin(framing.size.height - allowed.height), margin(framing.size.width - allowed.width),
                     allowed);
    });
  }

  /// Channels, height and width.
  Tensor values(const Picture& picture, bool isRaw) const {
    return explained([&] {
      const int64_t pixels = picture.size.height * picture.size.width;
      const Tensor planes = Tensor::empty(DType::Float32, {picture.channels, picture.size.height, picture.size.width});
      const bool isScaled = !isRaw && config_["do_rescale"].flag(true);
      const bool isNormalised = config_["do_normalize"].flag(kind_ != "mobilevit");
      const auto chosen = [&](bool isMean, int64_t channel, double neutral) {
        const std::vector<double>& own = isMean ? own_.mean : own_.deviation;
        if (isRaw || (own.empty() && !isNormalised)) return neutral;
        return forChannel(own.empty() ? statistics(isMean) : own, channel, picture.channels);
      };
      const bool isFlipped = config_["do_flip_channel_order"].flag(kind_ == "mobilevit");
      const double scale = isScaled ? config_["rescale_factor"].number(1.0 / UINT8_MAX) : 1;
      for (int64_t channel = 0; channel < picture.channels; ++channel) {
        const double mean = chosen(true, channel, 0);
        const double deviation = chosen(false, channel, 1);
        if (deviation == 0) fail("\"image_std\" must not be 0");
        float* const plane =
            planes.mutableData<float>() + (isFlipped ? picture.channels - 1 - channel : channel) * pixels;
        for (int64_t at = 0; at < pixels; ++at) {
          plane[at] = (picture.bytes[at * picture.channels + channel] * scale - mean) / deviation;
        }
      }
      return planes;
    });
  }

 private:
  struct Framing {
    PictureSize size;
    std::optional<PictureSize> crop;
  };

  template <class Work>
  std::invoke_result_t<Work> explained(const Work& work) const {
    try {
      return work();
    } catch (Error& problem) {
      if (config_) problem.within(file_);
      throw;
    }
  }

  bool isAny(std::initializer_list<std::string_view> kinds) const { return std::ranges::count(kinds, kind_) > 0; }
  bool isClip() const { return isAny({"clip", "chineseclip", "bit"}); }
  bool isDetr() const { return kind_.ends_with("detr") || kind_ == "tabletransformer"; }

  static Error unsupported(const std::string& key) {
    return error("\"{}\" is not supported", key)
        .withHint("Preprocess the image in Python, save the result with numpy.save, and give it as `file`.");
  }

  void refuseUnknownSteps() const {
    const std::vector<std::string> known{"do_resize",        "do_center_crop",        "do_rescale",
                                         "do_normalize",     "do_convert_rgb",        "do_flip_channel_order",
                                         "do_reduce_labels", "do_convert_annotations"};
    for (const Settings& step : config_.members()) {
      // DETR pads only to the largest image of a batch.
      const bool isKnown = std::ranges::count(known, step.key()) > 0 || (step.key() == "do_pad" && isDetr());
      if (step.key().starts_with("do_") && step.isTrue() && !isKnown) throw unsupported(step.key());
    }
    for (const char* const key : {"keep_aspect_ratio", "include_top", "rescale_offset"}) {
      if (config_[key].isTrue()) throw unsupported(key);
    }
    for (const char* const key : {"size_divisor", "pad_size", "image_grid_pinpoints", "merge_size", "sampling_rate"}) {
      if (config_[key]) throw unsupported(key);
    }
    if (kind_ == "yolos") throw unsupported(kind_);
  }

  static Framing usualFraming(const Layout& layout) {
    const auto side = [](const Dimension& dimension) { return dimension.size > 0 ? dimension.size : kUsualSide; };
    return {{side(layout.height), side(layout.width)}};
  }

  Framing ownFraming(Framing framing, PictureSize whole, const Layout& layout) const {
    const auto sides = [](const Ints& sizes) { return PictureSize{sizes.front(), sizes.back()}; };
    if (own_.resize.size() == 1) {
      framing.size = withShortSide(whole, own_.resize[0]);
      // A fixed size must not stretch what was resized in proportion.
      if (isFixed(layout.height) || isFixed(layout.width)) framing.crop = nearestAllowed(layout, framing.size);
    } else if (!own_.resize.empty()) {
      framing.size = sides(own_.resize);
    }
    if (!own_.crop.empty()) framing.crop = sides(own_.crop);
    const PictureSize result = framing.crop.value_or(framing.size);
    if (nearestAllowed(layout, result) != result && (!own_.crop.empty() || !framing.crop)) {
      const PictureSize allowed = nearestAllowed(layout, result);
      throw error("the model does not take an image of {}×{}", result.height, result.width)
          .withHint(fmt::format("Crop it to {}×{}.", allowed.height, allowed.width));
    }
    return framing;
  }

  static int64_t sideIn(const Settings& side, int64_t fallback = 0) {
    if (side.integer() > kLongestImageSide) fail("\"{}\" must be at most {}", side.key(), kLongestImageSide);
    return side.integer(fallback);
  }

  static PictureSize sizeIn(const Settings& size) {
    PictureSize sides{kUsualSide, kUsualSide};
    if (size.isNumber()) {
      sides = {sideIn(size), sideIn(size)};
    } else if (size.isList()) {
      sides = {sideIn(size.item(0)), sideIn(size.item(1))};
    } else if (size) {
      sides = {sideIn(size["height"]), sideIn(size["width"])};
    }
    if (sides.height < 1 || sides.width < 1) fail("\"{}\" needs a height and a width above 0", size.key());
    return sides;
  }

  Framing configuredFraming(PictureSize whole) const {
    constexpr int64_t kConvNextWarpsFrom = 384;
    const bool crops = isClip() || isAny({"mobilenetv1", "mobilenetv2", "mobilevit", "poolformer", "levit"});
    const bool isConvNext = isAny({"convnext", "convnextv2", "resnet", "regnet", "cvt"});
    Framing framing{whole};
    if (config_["do_center_crop"].flag(crops || kind_ == "deit")) framing.crop = sizeIn(config_["crop_size"]);
    if (!config_["do_resize"].flag(true)) return framing;

    const Settings size = config_["size"];
    const bool isBare = !size || size.isNumber() || size.isList();
    int64_t side = isBare ? 0 : sideIn(size["shortest_edge"]);
    if (isBare && !size.isList() && (crops || isConvNext || isDetr())) side = sideIn(size, kUsualSide);
    const double kept = config_["crop_pct"].number(isConvNext || kind_ == "levit" ? 0.875 : 1);
    if (kept < 0.01) fail("\"crop_pct\" must be at least 0.01");
    const auto widened = [&](int64_t length) { return static_cast<int64_t>(length / kept); };
    if (side <= 0) {
      const PictureSize sides = sizeIn(size);
      framing.size = kind_ == "poolformer" ? withShortSide(whole, widened(sides.height)) : sides;
    } else if (isConvNext && side >= kConvNextWarpsFrom) {
      framing.size = {side, side};
    } else {
      const Settings longest = isBare ? config_["max_size"] : size["longest_edge"];
      framing.size = withShortSide(whole, widened(side), longest.integer(isBare && isDetr() ? 1333 : 0));
      if (isConvNext) framing.crop = {side, side};
    }
    return framing;
  }

  Resampling resampling() const {
    const bool isCubic =
        isClip() || isAny({"deit", "beit", "convnext", "resnet", "mobilevit", "poolformer", "levit", "siglip", "blip"});
    const int64_t number =
        config_["resample"].integer(static_cast<int>(isCubic ? Resampling::Bicubic : Resampling::Bilinear));
    if (number < 0 || number > static_cast<int>(Resampling::Hamming)) fail("\"resample\" must be from 0 to 5");
    return static_cast<Resampling>(number);
  }

  /// Hugging Face rounds half a pixel down, and torchvision, which timm uses, to the even side.
  int64_t margin(int64_t spare) const { return kind_ == "timm" && spare > 0 ? std::llrint(spare / 2.0) : spare >> 1; }

  std::vector<double> statistics(bool isMean) const {
    const Settings given = config_[isMean ? "image_mean" : "image_std"];
    if (given.isNumber()) return {given.number()};
    std::vector<double> all = isMean ? std::vector{0.485, 0.456, 0.406} : std::vector{0.229, 0.224, 0.225};
    if (given) {
      all.clear();
      for (const Settings& each : given.items()) all.push_back(each.number());
    } else if (config_) {
      throw error("it does not give \"{}\"", given.key()).withHint("Add it, with a number for each channel.");
    }
    if (all.size() != 1 && all.size() != 3) fail("\"{}\" must have 1 or 3 numbers", given.key());
    return all;
  }

  static double forChannel(const std::vector<double>& all, int64_t channel, int64_t channels) {
    if (all.size() == 1) return all[0];
    return channels == 1 ? (all[0] + all[1] + all[2]) / 3 : all[channel];
  }

  ImageSettings own_;
  std::string file_;
  Settings config_;
  std::string kind_;
};

}  // namespace

Tensor imageSample(const Path& model, const Value& input, const Path& file, const ImageSettings& own) {
  const Layout layout = layoutOf(input);
  const Recipe recipe(model, own);
  const Picture picture = recipe.frame(readPicture(file), layout);
  const Tensor planes = recipe.values(picture, input.dtype && !isFloat(*input.dtype));
  if (!layout.hasChannelsLast) return batched(input, planes);
  const auto [height, width] = picture.size;
  return batched(input, planes.viewAs({height, width, picture.channels}, {width, 1, height * width}, 0));
}

}  // namespace hookscope
