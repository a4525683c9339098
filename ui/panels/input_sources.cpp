#include "ui/panels/input_sources.h"

#include <QObject>
#include <QStringList>
#include <algorithm>
#include <array>

#include "core/base/text.h"

namespace hookscope::ui {
namespace {

using Source = InputSpec::Source;

constexpr const char* kImages = "*.png *.jpg *.jpeg *.webp";
constexpr const char* kSounds = "*.wav *.flac *.ogg *.oga *.opus *.mp3 *.aif *.aiff *.au *.caf";
// Known too, so that dropping one says which formats can be read instead of that it is no model.
constexpr const char* kOtherImages = "*.bmp *.gif *.tif *.tiff *.heic *.avif";
constexpr const char* kOtherSounds = "*.m4a *.aac *.wma";

/// It only describes another input.
bool isAuxiliary(const Value& input) {
  const std::string name = lowerCase(input.name);
  return std::ranges::any_of(std::array{"_mask", "position", "type_ids", "segment_ids"},
                             [&](const char* word) { return name.find(word) != std::string::npos; }) ||
         name == "mask";
}

bool hasRankUpTo(const Value& input, size_t most) {
  return !input.shape || (!input.shape->empty() && input.shape->size() <= most);
}

bool hasImageShape(const Value& input) {
  if (!input.shape) return true;
  const std::vector<Dimension>& axes = *input.shape;
  if (axes.size() < 3) return false;
  const auto isChannels = [](const Dimension& axis) { return !isOpen(axis) && (axis.size == 1 || axis.size == 3); };
  const Dimension& first = axes[axes.size() - 3];
  // Of only three axes, an open first one is the batch.
  return isChannels(first) || isChannels(axes.back()) || (axes.size() > 3 && isOpen(first));
}

}  // namespace

bool isOpen(const Dimension& axis) { return axis.isDynamic() || axis.size < 0; }

std::vector<Source> sourcesFor(const Value* input) {
  std::vector<Source> sources{Source::Values, Source::File, Source::Random};
  if (input == nullptr || input->isNumber || isAuxiliary(*input)) return sources;
  const bool takesFloats = !input->dtype || isFloat(*input->dtype);
  if ((!input->dtype || isInteger(*input->dtype)) && hasRankUpTo(*input, 2)) sources.push_back(Source::Text);
  if ((takesFloats || input->dtype == DType::UInt8) && hasImageShape(*input)) sources.push_back(Source::Image);
  if (takesFloats && hasRankUpTo(*input, 3)) sources.push_back(Source::Audio);
  if (!input->shape || std::ranges::any_of(*input->shape, isOpen)) sources.push_back(Source::Default);
  return sources;
}

QString titleOf(Source source) {
  switch (source) {
    case Source::File:
      return QObject::tr("File");
    case Source::Values:
      return QObject::tr("Values");
    case Source::Text:
      return QObject::tr("Text");
    case Source::Image:
      return QObject::tr("Image");
    case Source::Audio:
      return QObject::tr("Sound");
    case Source::Random:
      return QObject::tr("Random");
    case Source::Default:
      return QObject::tr("Size");
  }
  return {};
}

QString fileFilter(Source source) {
  if (source == Source::Image) return QObject::tr("Images (%1);;All files (*)").arg(kImages);
  if (source == Source::Audio) return QObject::tr("Sounds (%1);;All files (*)").arg(kSounds);
  return QObject::tr("Arrays (*.npy *.npz *.safetensors *.csv *.pt);;All files (*)");
}

std::optional<Source> mediaSourceOf(const Path& file) {
  const QString pattern = QString::fromStdString("*" + lowerCase(file.extension().string()));
  const auto isAmong = [&](const char* patterns) { return QString(patterns).split(' ').contains(pattern); };
  if (isAmong(kImages) || isAmong(kOtherImages)) return Source::Image;
  if (isAmong(kSounds) || isAmong(kOtherSounds)) return Source::Audio;
  return std::nullopt;
}

}  // namespace hookscope::ui
