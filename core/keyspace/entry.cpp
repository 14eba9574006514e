#include "core/keyspace/entry.h"

#include <algorithm>

#include "core/base/memory.h"
#include "core/base/text.h"
#include "core/keyspace/visit.h"

namespace roarkv {
namespace {

template <typename T>
concept HasMemberDeadlines = requires(const T& value) { value.next_expiry(); };

Time next_member_expiry(const Entry& entry) {
  return visit(entry, []<typename T>(const T& value) {
    if constexpr (HasMemberDeadlines<T>) return value.next_expiry();
    return kNever;
  });
}

}  // namespace

void Entry::Deleter::operator()(Entry* entry) const {
  if (entry->is_object_) visit(*entry, [](auto& value) { std::destroy_at(&value); });
  std::free(entry);
}

Entry::Ptr Entry::allocate_entry(std::string_view key, size_t payload_size, Time deadline) {
  const bool long_key = key.size() >= kLongKey;
  const size_t key_offset = payload_size + (long_key ? sizeof(uint32_t) : 0);
  const size_t size =
      sizeof(Entry) + key_offset + key.size() + (deadline != kNever ? sizeof(Time) : 0);
  Ptr entry(new (allocate(allocation_size(size))) Entry);
  entry->payload_size_ = payload_size;
  entry->key_size_ = long_key ? kLongKey : key.size();
  if (long_key) store<uint32_t>(entry->payload() + payload_size, key.size());
  key.copy(entry->payload() + key_offset, key.size());
  entry->has_deadline_ = deadline != kNever;
  if (entry->has_deadline_) entry->overwrite_deadline(deadline);
  return entry;
}

Entry::Ptr Entry::make(std::string_view key, std::string_view string, Time deadline) {
  if (string.size() > kMaxShortString) return make(key, LargeString(string), deadline);
  return make_short(key, Type::kString, string, deadline);
}

Entry::Ptr Entry::make_short(std::string_view key, Type type, std::string_view bytes,
                             Time deadline) {
  Ptr entry = allocate_entry(key, bytes.size(), deadline);
  entry->type_ = static_cast<uint8_t>(type);
  bytes.copy(entry->payload(), bytes.size());
  return entry;
}

Entry::Ptr Entry::try_make_short(std::string_view key, Type type, const Bitmap& bitmap,
                                 Time deadline) {
  if (bitmap.sealed_bytes() != 0) return nullptr;
  ShortBitmap::Room room;
  const std::optional<std::string_view> bytes = ShortBitmap::encode(bitmap, room);
  return bytes ? make_short(key, type, *bytes, deadline) : nullptr;
}

void Entry::overwrite_short(std::string_view bytes) {
  if (bytes.size() != payload_size_) {
    std::memmove(payload() + bytes.size(), payload() + payload_size_,
                 own_size() - sizeof(Entry) - payload_size_);
    payload_size_ = bytes.size();
  }
  bytes.copy(payload(), bytes.size());
  edited_ = false;
}

Entry::Ptr Entry::expanded() const {
  return type() == Type::kRoaring
             ? make_object(key(), Bitmap32{short_bitmap().to_bitmap()}, deadline())
             : make_object(key(), Bitmap64{short_bitmap().to_bitmap()}, deadline());
}

const Bitmap& Entry::bitmap() const {
  if (type() == Type::kRoaring) return as<Bitmap32>();
  return as<Bitmap64>();
}

Entry::Ptr Entry::clone(std::string_view key, Time deadline) const {
  Ptr copy =
      is_object_
          ? visit(*this,
                  [&](const auto& value) { return make_object(key, value.clone(), deadline); })
          : make_short(key, type(), short_bytes(), deadline);
  copy->edited_ = edited_;
  return copy;
}

Entry::Ptr Entry::take(std::string_view key, Time deadline) {
  Ptr taken =
      is_object_
          ? visit(*this, [&](auto& value) { return make_object(key, std::move(value), deadline); })
          : clone(key, deadline);
  taken->set_access(access());
  return taken;
}

Time Entry::next_expiry() const {
  return std::min(deadline(), has_member_deadlines_ ? next_member_expiry(*this) : kNever);
}

std::string_view Entry::encoding() const {
  constexpr size_t kLongestEmbstr = 44;
  if (is_object_) return visit(*this, [](const auto& value) { return value.encoding(); });
  if (is_bitmap(type())) return Bitmap32().encoding();
  if (edited_ || payload_size_ > kLongestEmbstr) return "raw";
  return parse_integer(short_bytes()) ? "int" : "embstr";
}

size_t Entry::memory_usage() const {
  return allocation_size(own_size()) +
         (is_object_ ? visit(*this, [](const auto& value) { return value.memory_usage(); }) : 0);
}

void Entry::prefetch_contents() const {
  if (!is_object_) return;
  visit(*this, [](const auto& value) {
    if constexpr (requires { value.prefetch_contents(); }) value.prefetch_contents();
  });
}

bool Entry::holds_sealable_object() const {
  return visit(*this, []<typename T>(const T& value) {
    if constexpr (Sealable<T>) return value.is_sealable();
    return false;
  });
}

size_t Entry::sealed_bytes() const {
  if (!is_object_) return 0;
  return visit(*this, []<typename T>(const T& value) -> size_t {
    if constexpr (Sealable<T>) return value.sealed_bytes();
    return 0;
  });
}

Entry::Ptr Entry::sealed(Sealer& sealer) const {
  return visit(*this, [&]<typename T>(const T& value) -> Ptr {
    if constexpr (Sealable<T>) return make_object(key(), T{value.sealed(sealer)}, deadline());
    return clone(key(), deadline());
  });
}

uint64_t Entry::take_sealed(const Entry& before, const Entry& after, uint64_t step) {
  if (!is_object_ || type() != before.type()) return 0;
  return visit(*this, [&]<typename T>(T& value) -> uint64_t {
    if constexpr (Sealable<T>) return value.take_sealed(before.as<T>(), after.as<T>(), step);
    return 0;
  });
}

size_t Entry::bytes_to_unshare() const {
  const bool shares_pieces = is_object_ && visit(*this, []<typename T>(const T&) {
                               return requires { T::kSharesOnClone; };
                             });
  return shares_pieces ? 0 : memory_usage();
}

bool Entry::is_empty_collection() const {
  return is_object_ && visit(*this, []<typename T>(const T& value) {
           return !requires { T::kStaysWhenEmpty; } && value.empty();
         });
}

void Entry::note_member_deadlines() {
  has_member_deadlines_ = is_object_ && next_member_expiry(*this) != kNever;
}

std::vector<std::string> Entry::expire_members(Time now, size_t most) {
  return visit(*this, [&]<typename T>(T& value) {
    if constexpr (requires { value.expire(now, most); }) return value.expire(now, most);
    return std::vector<std::string>();
  });
}

}  // namespace roarkv
