#include "persistence/rdb/file_reader.h"

#include "core/base/messages.h"
#include "core/base/text.h"
#include "persistence/loader.h"
#include "persistence/rdb/crc64.h"
#include "persistence/rdb/value_codec.h"
#include "persistence/sealed/load_sealer.h"

namespace roarkv::rdb {
namespace {

constexpr size_t kSignatureSize = 9;  // REDIS0014, or VALKEY080.

Result<int> version_of(std::string_view file) {
  const size_t name_size = file.starts_with("VALKEY") ? 6 : 5;
  const std::optional<int> version =
      is_rdb(file) ? parse_decimal<int>(file.substr(name_size, kSignatureSize - name_size))
                   : std::nullopt;
  if (!version) return Error{"it is not an RDB file"};
  if (!is_known_version(*version))
    return fail("it has RDB version {}, and this release reads up to {}, and Valkey's {}", *version,
                kNewestRedisVersion, kValkeyVersion);
  return *version;
}

class FileLoader {
 public:
  FileLoader(std::string_view file, int version, Keyspace& keyspace, const RecoveryOptions& options)
      : file_(file),
        version_(version),
        options_(options),
        in_(file.substr(kSignatureSize)),
        values_(version, options.limits),
        loader_(keyspace),
        sealer_(options.sealing.store, options.sealing.allowance) {}

  Result<std::string_view> load() {
    for (size_t start = 0;;
         options_.progress.loaded_bytes += offset() - std::exchange(start, offset())) {
      if (options_.progress.cancelled) return kCancelled;
      const uint8_t code = TRY(in_.fixed<uint8_t>());
      if (code == kEndOfFile) break;
      if (const Status status = load_item(code); !status.ok())
        return fail("at offset {}, {}", start, status.message());
    }
    loader_.flush();
    TRY(sealer_.finish());
    constexpr int kFirstVersionWithChecksum = 5;
    const std::string_view summed = file_.substr(0, offset());
    const uint64_t sum = version_ >= kFirstVersionWithChecksum ? TRY(in_.fixed<uint64_t>()) : 0;
    if (sum != 0 && sum != crc64(summed)) return Error{"its checksum is wrong"};
    if (empty_keys_ != 0) message::info("Keys that were skipped for being empty: {}", empty_keys_);
    if (blessed_keys_ != 0)
      message::warn("Keys that BLESS kept from eviction, and that can be evicted here: {}",
                    blessed_keys_);
    return file_.substr(offset());
  }

 private:
  size_t offset() const { return file_.size() - in_.remaining(); }

  Status load_item(uint8_t code) {
    switch (code) {
      case kSelect:
        database_ = TRY(in_.length());
        return loader_.check_database(database_);
      case kTableSizes:
        return reserve();
      case kDeadlineMilliseconds:
        deadline_ = std::max<Time>(TRY(in_.fixed<Time>()), 0);
        return {};
      case kDeadlineSeconds:
        deadline_ = Time{TRY(in_.fixed<uint32_t>())} * 1000;
        return {};
      case kLibrary:
        return options_.load_library(TRY(in_.string(scratch_)));
      case kHashTemplate:
        return values_.hash_templates.read_definition(in_);
      case kNotEvicted:
        ++blessed_keys_;
        return {};
      case kModuleAux:
        return skip_module_data();
      case kAux:
        TRY(in_.string(scratch_));
        return in_.string(scratch_).status();
      case kFrequency:
        return in_.fixed<uint8_t>().status();
      case kSlotInfo:
        for (int field = 0; field < 3; ++field) TRY(in_.length());
        return {};
      case kIdleTime:
        return in_.length().status();
      default:
        return load_key(code);
    }
  }

  // The declared key count is capped by the file's size, and used only once.
  Status reserve() {
    const uint64_t keys = std::min(TRY(in_.length()), reservable_);
    reservable_ -= keys;
    loader_.reserve(static_cast<int>(database_), keys);
    return in_.length().status();
  }

  Status load_key(uint8_t type) {
    const std::string_view key = TRY(in_.string(scratch_));
    Result<Entry::Ptr> entry = values_.read(in_, type, key, std::exchange(deadline_, kNever));
    if (!entry.ok())
      return fail("the key {}: {}", quote(key.substr(0, 200)), entry.status().message());
    if (*entry == nullptr) return ++empty_keys_, Status();
    sealer_.seal_if_due(*entry);
    loader_.put(static_cast<int>(database_), std::move(*entry));
    return {};
  }

  Status skip_module_data() {
    message::warn("Leaving out the settings of the module type {}", module_name(TRY(in_.length())));
    for (;;) {
      switch (static_cast<ModuleField>(std::min<uint64_t>(TRY(in_.length()), UINT8_MAX))) {
        case ModuleField::kEnd:
          return {};
        case ModuleField::kSigned:
        case ModuleField::kUnsigned:
          TRY(in_.length());
          break;
        case ModuleField::kFloat:
          TRY(in_.bytes(sizeof(float), scratch_));
          break;
        case ModuleField::kDouble:
          TRY(in_.bytes(sizeof(double), scratch_));
          break;
        case ModuleField::kString:
          TRY(in_.string(scratch_));
          break;
        default:
          return Error{"a module's data is malformed"};
      }
    }
  }

  const std::string_view file_;
  const int version_;
  const RecoveryOptions& options_;
  Reader in_;
  ValueReader values_;
  Loader loader_;
  sealed::LoadSealer sealer_;
  std::string scratch_;
  uint64_t reservable_ = file_.size() / 4;
  uint64_t database_ = 0;
  Time deadline_ = kNever;  // Of the next key.
  uint64_t empty_keys_ = 0;
  uint64_t blessed_keys_ = 0;
};

}  // namespace

bool is_rdb(std::string_view file) {
  return file.size() >= kSignatureSize && (file.starts_with("REDIS") || file.starts_with("VALKEY"));
}

Result<std::string_view> load_file(std::string_view file, Keyspace& keyspace,
                                   const RecoveryOptions& options) {
  return FileLoader(file, TRY(version_of(file)), keyspace, options).load();
}

}  // namespace roarkv::rdb
