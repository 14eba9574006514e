#pragma once

#include <cstdint>
#include <string_view>

// The constants of Redis's RDB format.
namespace roarkv::rdb {

// The type byte before a value.
enum class Encoding : uint8_t {
  kString = 0,
  kList = 1,
  kSet = 2,
  kSortedSetText = 3,  // Scores as text.
  kHash = 4,
  kSortedSet = 5,
  kModule = 7,
  kHashZipmap = 9,
  kListZiplist = 10,
  kSetIntset = 11,
  kSortedSetZiplist = 12,
  kHashZiplist = 13,
  kListQuicklist = 14,  // Of ziplists.
  kStream = 15,
  kHashListpack = 16,
  kSortedSetListpack = 17,
  kListQuicklist2 = 18,  // Of listpacks and plain elements.
  kStream2 = 19,         // Adds the first id, the largest deleted id, and entries added and read.
  kSetListpack = 20,
  kStream3 = 21,              // Adds each consumer's active time.
  kHashWithDeadlinesRc = 22,  // The release candidates of Redis 7.4. Valkey's 22 is its own.
  kHashListpackWithDeadlinesRc = 23,
  kHashWithDeadlines = 24,          // Redis 7.4.
  kHashListpackWithDeadlines = 25,  // Redis 7.4.
  kStream4 = 26,                    // Redis 8.6: adds idempotent producers.
  kStream5 = 27,                    // Redis 8.8: adds entries released by XNACK.
  kHashTemplateListpack = 29,       // Redis 8.10: hashes that share their fields' names.
  kHashTemplateListpackRef = 30,
  kHashTemplateArray = 31,
  kHashTemplateArrayRef = 32,
  kBitmap = 33,  // Redis 8.12: a length in bytes, and a 64-bit portable bitmap.
};

constexpr int kOldestVersionWritten = 9;  // Redis 5 and 6.
constexpr int kNewestRedisVersion = 17;   // Redis 8.12.
constexpr int kValkeyVersion = 80;        // Valkey 9, whose encodings from 22 on are its own.

constexpr uint8_t kValkeyHashWithDeadlines = 22;

constexpr bool is_known_version(int version) {
  return (version >= 1 && version <= kNewestRedisVersion) || version == kValkeyVersion;
}

// The oldest version that has an encoding, from kOldestVersionWritten on.
constexpr int first_version_with(Encoding encoding) {
  if (encoding <= Encoding::kStream) return kOldestVersionWritten;
  if (encoding <= Encoding::kStream2) return 10;
  if (encoding <= Encoding::kStream3) return 11;
  if (encoding <= Encoding::kHashListpackWithDeadlines) return 12;
  return encoding == Encoding::kStream4 ? 13 : 14;
}

// What else can stand where a type byte would.
enum Opcode : uint8_t {
  kNotEvicted = 241,
  kHashTemplate = 242,
  kSlotInfo = 244,
  kLibrary = 245,
  kModuleAux = 247,
  kIdleTime = 248,
  kFrequency = 249,
  kAux = 250,
  kTableSizes = 251,
  kDeadlineMilliseconds = 252,
  kDeadlineSeconds = 253,
  kSelect = 254,
  kEndOfFile = 255,
};
constexpr int kFirstVersionWithLibraries = 10;
constexpr int kFirstVersionWithBitmaps = 16;  // Before it, their number stood for a rate limiter.

// The first byte of a length, or of a string in a special form.
constexpr uint8_t kLength14 = 0x40;
constexpr uint8_t kLength32 = 0x80;
constexpr uint8_t kLength64 = 0x81;
constexpr uint8_t kStringInt8 = 0xc0;
constexpr uint8_t kStringInt16 = 0xc1;
constexpr uint8_t kStringInt32 = 0xc2;
constexpr uint8_t kStringLzf = 0xc3;

// What stands before each field of a module's value.
enum class ModuleField : uint8_t { kEnd, kSigned, kUnsigned, kFloat, kDouble, kString };

constexpr std::string_view kModuleAlphabet =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

// Nine letters of six bits, then ten bits of version.
constexpr uint64_t module_id(std::string_view name, uint64_t version) {
  uint64_t id = 0;
  for (const char letter : name) id = id << 6 | kModuleAlphabet.find(letter);
  return id << 10 | version;
}

constexpr uint64_t kRoaringModule = module_id("reroaring", 1);
constexpr uint64_t kRoaring64Module = module_id("roaring64", 1);
constexpr uint64_t kIntegerIndexModule = module_id("roarkv-ri", 1);
constexpr uint64_t kSparseStringModule = module_id("roarkv-ss", 1);
constexpr uint64_t kTableModule = module_id("roarkv-rt", 1);

}  // namespace roarkv::rdb
