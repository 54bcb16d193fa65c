#include "input.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <utility>

namespace berth::tools {
namespace {

// The key is a path, or empty for every other file.
std::map<std::string, std::string>& encodings() {
  static std::map<std::string, std::string> chosen{{"", "UTF-8"}};
  return chosen;
}

iconv_t open_converter(const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) != -1) return opened;
  refuse("unknown encoding " + quote(encoding) + ": 'iconv -l' lists the names");
}

// The search is by stretches, so that a file with only one kind of break costs no more.
std::string_view before_break(std::string_view text) {
  const std::string_view stretch = text.substr(0, 1024);
  const std::string_view line = stretch.substr(0, stretch.find('\n'));
  return line.substr(0, line.find('\r'));
}

}  // namespace

std::chrono::milliseconds duration_in(const std::string& text) {
  constexpr std::array<std::pair<std::string_view, std::int64_t>, 5> units{
      {{"ms", 1}, {"s", 1000}, {"m", 60'000}, {"h", 3'600'000}, {"d", 86'400'000}}};
  std::chrono::milliseconds total{0};
  std::string_view rest = text;
  do {
    std::uint32_t count = 0;
    const auto [end, error] = std::from_chars(rest.begin(), rest.end(), count);
    rest = {end, rest.end()};
    const auto* unit =
        std::ranges::find_if(units, [&](const auto& each) { return rest.starts_with(each.first); });
    if (error != std::errc() || unit == units.end())
      refuse("'" + text + "' is not like 90s, 2h, 1h30m or 7d");
    total += std::chrono::milliseconds(count * unit->second);
    if (total > std::chrono::years(100)) refuse("it is more than a hundred years");
    rest.remove_prefix(unit->first.size());
  } while (!rest.empty());
  return total;
}

void choose_encoding(const std::string& choice) {
  const std::size_t equals = choice.rfind('=');
  encodings()[equals == std::string::npos ? "" : choice.substr(0, equals)] =
      choice.substr(equals + 1);
}

TextReader::TextReader(const std::string& path, void (*before_waiting)())
    : failure_("cannot read " + (path == "-" ? input_name(path) : '\'' + path + '\'')),
      before_waiting_(before_waiting),
      encoding_(encodings().at(encodings().contains(path) ? path : "")),
      file_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC), failure_),
      converter_(open_converter(encoding_), iconv_close) {}

std::string_view TextReader::next() {
  const auto is_break = [](char each) { return each == '\n' || each == '\r'; };
  while (!unread_.empty() || !ended_) {
    if (unread_.empty()) refill();
    if (is_break(last_)) unread_ = without_byte_order_mark(unread_);
    if (unread_.empty()) continue;
    const std::string_view piece = before_break(unread_);
    const char before = std::exchange(last_, unread_[0]);
    unread_.remove_prefix(std::max<std::size_t>(piece.size(), 1));
    if (!piece.empty()) return piece;
    if (before != '\r' || last_ != '\n') return "\n";
  }
  return {};
}

std::string TextReader::encoding_error() const {
  return "this is not " + encoding_ + " text: give --encoding, such as UTF-16 or CP1252";
}

void TextReader::refill() {
  if (before_waiting_ != nullptr) before_waiting_();
  std::array<char, 1 << 16> block{};
  const auto size = checked(read(file_.number(), block.data(), block.size()), failure_);
  ended_ = size == 0;
  char* input = bytes_.append(block.data(), static_cast<std::size_t>(size)).data();
  std::size_t left = bytes_.size();
  for (text_.clear(); left > 0;) {
    char* output = block.data();
    std::size_t room = block.size();
    const int cause =
        iconv(converter_.get(), &input, &left, &output, &room) == SIZE_MAX ? errno : 0;
    text_.append(block.data(), output);
    if (cause == EINVAL && !ended_) break;  // The rest of a character is still to come.
    if (cause == 0 || cause == E2BIG) continue;
    text_ += '\0';
    ++input;
    --left;
  }
  bytes_.erase(0, bytes_.size() - left);
  unread_ = text_;
}

std::string read_input(const std::string& path, const std::function<void(std::string&)>& cut,
                       std::size_t limit) {
  TextReader reader(path);
  std::string text;
  std::error_code no_size;
  if (const auto size = std::filesystem::file_size(path, no_size); !no_size)
    text.reserve(std::min<std::size_t>(size, limit));
  for (std::string_view piece; text.size() <= limit && !(piece = reader.next()).empty();)
    text += piece;
  if (text.size() > limit) return text;
  if (cut) cut(text);
  const std::size_t bad = text.find('\0');
  if (bad == std::string::npos) return text;
  const auto line = 1 + std::count(text.data(), text.data() + bad, '\n');
  throw Error(ErrorCode::syntax,
              input_name(path) + ": line " + std::to_string(line) + ": " + reader.encoding_error());
}

std::string input_name(const std::string& path) {
  return path == "-" ? "standard input" : path;
}

}  // namespace berth::tools
