#include "tools/client/load/input.h"

#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <xxhash.h>
#define ZLIB_CONST
#include <zlib.h>

#include <cstring>

#include <zstd.h>

#include "tools/client/load/shown.h"

namespace roarkv::client {
namespace {

constexpr size_t kReadSize = 128 << 10;
constexpr size_t kLongestLine = 16 << 20;

std::string to_hex(XXH128_hash_t hash) {
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

class FileInput final : public Input {
 public:
  explicit FileInput(int descriptor) : descriptor_(descriptor) {
    if (struct stat facts = {}; fstat(descriptor, &facts) == 0) size_ = facts.st_size;
  }
  ~FileInput() override { close(descriptor_); }

  double share_read() const override { return size_ > 0 ? static_cast<double>(read_) / size_ : -1; }

 private:
  Result<size_t> produce(std::span<char> room) override {
    const ssize_t count = read(descriptor_, room.data(), room.size());
    if (count < 0) return fail("cannot read it: {}", std::strerror(errno));
    read_ += count;
    return static_cast<size_t>(count);
  }

  const int descriptor_;
  int64_t size_ = 0;
  int64_t read_ = 0;
};

// A stream that a library makes of another.
class Conversion : public Input {
 public:
  explicit Conversion(std::unique_ptr<Input> source) : source_(std::move(source)) {}

  double share_read() const override { return source_->share_read(); }

 protected:
  struct Step {
    size_t taken;
    size_t made;
    bool is_whole;  // The source may end here.
  };

  Input& source() { return *source_; }

 private:
  virtual Result<Step> convert(std::string_view from, std::span<char> to) = 0;

  Result<size_t> produce(std::span<char> room) override {
    for (;;) {
      const Step step = TRY(convert(source_->window(), room));
      source_->consume(step.taken);
      if (step.taken != 0 || step.made != 0) is_whole_ = step.is_whole;
      if (step.made != 0) return step.made;
      if (step.taken != 0 || TRY(source_->extend())) continue;
      if (!is_whole_ || !source_->window().empty()) return Error{"the file is cut short"};
      return size_t{0};
    }
  }

  std::unique_ptr<Input> source_;
  bool is_whole_ = true;
};

class GzipInput final : public Conversion {
 public:
  explicit GzipInput(std::unique_ptr<Input> source) : Conversion(std::move(source)) {
    constexpr int kGzipWrapper = 16;
    inflateInit2(&stream_, MAX_WBITS + kGzipWrapper);
  }
  ~GzipInput() override { inflateEnd(&stream_); }

 private:
  Result<Step> convert(std::string_view from, std::span<char> to) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(from.data());
    stream_.avail_in = from.size();
    stream_.next_out = reinterpret_cast<Bytef*>(to.data());
    stream_.avail_out = to.size();
    const int code = inflate(&stream_, Z_NO_FLUSH);
    if (code != Z_OK && code != Z_STREAM_END && code != Z_BUF_ERROR)
      return fail("its gzip data is damaged: {}",
                  stream_.msg != nullptr ? stream_.msg : zError(code));
    if (code == Z_STREAM_END) inflateReset(&stream_);  // Another member may follow.
    return Step{from.size() - stream_.avail_in, to.size() - stream_.avail_out,
                code == Z_STREAM_END};
  }

  z_stream stream_ = {};
};

class ZstdInput final : public Conversion {
 public:
  using Conversion::Conversion;
  ~ZstdInput() override { ZSTD_freeDStream(stream_); }

 private:
  Result<Step> convert(std::string_view from, std::span<char> to) override {
    ZSTD_inBuffer in{from.data(), from.size(), 0};
    ZSTD_outBuffer out{to.data(), to.size(), 0};
    const size_t code = ZSTD_decompressStream(stream_, &out, &in);
    if (ZSTD_isError(code) != 0)
      return fail("cannot read its zstd data: {}", ZSTD_getErrorName(code));
    return Step{in.pos, out.pos, code == 0};
  }

  ZSTD_DStream* stream_ = ZSTD_createDStream();
};

class EncodedInput final : public Conversion {
 public:
  EncodedInput(std::unique_ptr<Input> source, iconv_t converter)
      : Conversion(std::move(source)), converter_(converter) {}
  ~EncodedInput() override { iconv_close(converter_); }

  std::string digest() override { return source().digest(); }

 private:
  Result<Step> convert(std::string_view from, std::span<char> to) override {
    char* in = const_cast<char*>(from.data());
    char* out = to.data();
    size_t in_left = from.size();
    size_t out_left = to.size();
    const bool has_failed = iconv(converter_, &in, &in_left, &out, &out_left) == SIZE_MAX;
    if (has_failed && errno == EILSEQ && out_left == to.size())
      return Error{"the text does not fit its encoding: give the right --encoding"};
    return Step{from.size() - in_left, to.size() - out_left, true};
  }

  iconv_t converter_;
};

Result<std::unique_ptr<Input>> open_decompressed(const std::string& path) {
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return fail("cannot open it: {}", std::strerror(errno));
  std::unique_ptr<Input> file = std::make_unique<FileInput>(descriptor);
  const std::string_view start = TRY(file->peek(4));
  if (start.starts_with("\x1f\x8b")) return std::make_unique<GzipInput>(std::move(file));
  if (start.starts_with("\x28\xb5\x2f\xfd") || start.starts_with("\x50\x2a\x4d\x18"))
    return std::make_unique<ZstdInput>(std::move(file));
  if (start.starts_with("PK\x03\x04"))
    return Error{"it is a workbook or a ZIP archive: save or unpack it as CSV"};
  return file;
}

}  // namespace

Result<std::unique_ptr<Input>> Input::open(const std::string& path, const std::string& encoding) {
  std::unique_ptr<Input> input = TRY(open_decompressed(path));
  const std::string_view start = TRY(input->peek(kByteOrderMark.size()));
  const bool is_utf16 = start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff");
  if (start.starts_with(kByteOrderMark)) input->consume(kByteOrderMark.size());
  input->drop_consumed();
  input->hash_ = XXH3_createState();
  XXH3_128bits_reset(input->hash_);
  if (encoding.empty() && !is_utf16) return input;

  iconv_t converter = iconv_open("UTF-8", encoding.empty() ? "UTF-16" : encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1)
    return fail("unknown encoding {}: iconv --list names them", shown(encoding));
  input = std::make_unique<EncodedInput>(std::move(input), converter);
  input->is_utf16_ = is_utf16;
  if (TRY(input->peek(kByteOrderMark.size())).starts_with(kByteOrderMark))
    input->consume(kByteOrderMark.size());
  return input;
}

Input::~Input() { XXH3_freeState(hash_); }

void Input::drop_consumed() {
  if (begin_ == 0) return;
  if (hash_ != nullptr) XXH3_128bits_update(hash_, bytes_.data(), begin_);
  std::memmove(bytes_.data(), bytes_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
}

// It at least doubles the window, so that a reader which starts a long line again stays linear.
Result<bool> Input::extend() {
  if (has_ended_) return false;
  drop_consumed();
  const size_t before = end_;
  if (before >= kLongestLine)
    return fail("a line has more than {} MB, or a quote is never closed", kLongestLine >> 20);
  bytes_.resize(std::max(bytes_.size(), 2 * before + kReadSize));
  while (!has_ended_ && end_ <= 2 * before) {
    const size_t count = TRY(produce(std::span(bytes_).subspan(end_, kReadSize)));
    end_ += count;
    has_ended_ = count == 0;
  }
  return end_ != before;
}

Result<std::string_view> Input::peek(size_t size) {
  while (window().size() < size && TRY(extend())) {
  }
  return window();
}

std::string Input::digest() {
  drop_consumed();
  return to_hex(XXH3_128bits_digest(hash_));
}

std::string digest_of(std::string_view bytes) {
  return to_hex(XXH3_128bits(bytes.data(), bytes.size()));
}

}  // namespace roarkv::client
