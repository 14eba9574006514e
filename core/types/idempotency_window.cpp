#include "core/types/idempotency_window.h"

#include <algorithm>
#include <bit>

#include <xxhash.h>

#include "core/base/bytes.h"
#include "core/types/stream_index.h"

namespace roarkv {

std::string IdempotencyWindow::name_of(std::span<const std::string_view> fields) {
  XXH128_hash_t sum{};
  XXH128_hash_t parity{};
  std::string pair;
  for (size_t at = 0; at < fields.size(); at += 2) {
    pair = fields[at];
    append_fixed<uint64_t>(pair, fields[at].size());
    pair += fields[at + 1];
    const auto [low, high] = XXH3_128bits(pair.data(), pair.size());
    sum = {sum.low64 + low, sum.high64 + high};
    parity = {parity.low64 ^ low, parity.high64 ^ high};
  }
  std::string name;
  append_fixed(name, sum.low64 ^ std::rotl(parity.high64, 1));
  append_fixed(name, sum.high64 ^ std::rotl(parity.low64, 1));
  return name;
}

IdempotencyWindow::IdempotencyWindow(const IdempotencyWindow& other)
    : added(other.added), duplicates(other.duplicates), limits_(other.limits_) {
  for (const auto& [name, producer] : other.producers_) {
    for (const auto& message : producer.oldest_first)
      remember(name, message->first, message->second);
  }
}

void IdempotencyWindow::reset(Limits limits) {
  limits_ = limits;
  oldest_.clear();
  producers_.clear();
  size_ = bytes_ = 0;
}

std::optional<StreamId> IdempotencyWindow::find(std::string_view producer,
                                                std::string_view message) const {
  const auto known = producers_.find(producer);
  if (known == producers_.end()) return std::nullopt;
  const auto at = known->second.messages.find(message);
  return at != known->second.messages.end() ? std::optional(at->second) : std::nullopt;
}

void IdempotencyWindow::remember(std::string_view producer, std::string_view message, StreamId id) {
  auto at = producers_.find(producer);
  if (at == producers_.end()) {
    at = producers_.try_emplace(std::string(producer)).first;
    bytes_ += bytes_of_producer(producer);
  } else {
    oldest_.erase(oldest_of(*at));
  }
  Producer& own = at->second;
  if (const auto known = own.messages.find(message); known != own.messages.end())
    forget(own, known);
  if (std::ssize(own.messages) == limits_.messages) forget(own, own.oldest_first.front());
  own.oldest_first.emplace_back(own.messages.emplace(message, id).first);
  bytes_ += bytes_of_message(message);
  ++size_;
  oldest_.insert(oldest_of(*at));
}

Time IdempotencyWindow::next_expiry() const {
  constexpr uint64_t kLatestStart = kNever / 2;
  if (oldest_.empty()) return kNever;
  return static_cast<Time>(std::min(oldest_.begin()->first.ms, kLatestStart)) +
         limits_.seconds * 1000;
}

void IdempotencyWindow::forget_next() {
  const auto at = producers_.find(oldest_.begin()->second);
  oldest_.erase(oldest_.begin());
  forget(at->second, at->second.oldest_first.front());
  if (!at->second.messages.empty()) return void(oldest_.insert(oldest_of(*at)));
  bytes_ -= bytes_of_producer(at->first);
  producers_.erase(at);
}

void IdempotencyWindow::forget(Producer& producer, Producer::Messages::const_iterator message) {
  bytes_ -= bytes_of_message(message->first);
  --size_;
  producer.oldest_first.erase(std::ranges::find(producer.oldest_first, message));
  producer.messages.erase(message);
}

IdempotencyWindow::Oldest::value_type IdempotencyWindow::oldest_of(
    const Producers::value_type& producer) {
  return {producer.second.oldest_first.front()->second, producer.first};
}

size_t IdempotencyWindow::bytes_of_producer(std::string_view name) {
  return named_node_size<Producers>(name) + kMapNodeSize<Oldest>;
}

size_t IdempotencyWindow::bytes_of_message(std::string_view name) {
  constexpr size_t kListNodeSize = allocation_size(3 * sizeof(void*));
  return named_node_size<Producer::Messages>(name) + kListNodeSize;
}

void IdempotencyWindow::check() const {
  size_t size = 0;
  size_t bytes = 0;
  for (const auto& producer : producers_) {
    const auto& [messages, oldest_first] = producer.second;
    CHECK(messages.size() == oldest_first.size() && std::ssize(messages) <= limits_.messages);
    CHECK(!messages.empty() && oldest_.contains(oldest_of(producer)));
    size += messages.size();
    bytes += bytes_of_producer(producer.first);
    for (const auto& message : oldest_first) bytes += bytes_of_message(message->first);
  }
  CHECK(size == size_ && bytes == bytes_ && oldest_.size() == producers_.size());
}

}  // namespace roarkv
