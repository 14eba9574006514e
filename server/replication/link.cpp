#include "server/replication/link.h"

#include "core/base/messages.h"
#include "protocol/words.h"
#include "server/durability/state_files.h"
#include "server/replication/downstream.h"

namespace roarkv {
namespace {

using State = Follower::State;

constexpr Error kUnwanted{"it is no longer wanted"};

Status refused(std::string_view reply) { return fail("the primary says {}", quote(reply)); }

}  // namespace

Link::Link(Follower& follower, Applier& applier, uint64_t generation)
    : follower_(follower),
      context_(follower.context_),
      journal_(context_.journal),
      applier_(applier),
      generation_(generation) {}

Status Link::run() {
  const std::shared_ptr<const Settings> settings = context_.config.get();
  const Follower::Report role = follower_.report();
  if (!wanted() || !role.primary) return kUnwanted;
  const Time timeout = settings->repl_timeout * 1000;
  lineage_.reset();
  in_sync_at_ = 0;
  peer_.emplace(timeout, [this] { return wanted(); });
  const auto follow = [&]() -> Status {
    TRY(peer_->connect(*role.primary, *settings));
    TRY(introduce(*settings, role.shard));
    TRY(learn_lineage());
    // A cluster's election has made sure that its primary has every acknowledged write.
    TRY(negotiate(role.may_discard_data || settings->cluster_enabled));
    return stream(timeout);
  };
  Status failure = follow();
  // Announce the shutdown, or a primary that Sentinel watches would have to wait to learn that this
  // node was not promoted.
  if (lineage_ && follower_.thread_.stopping())
    std::ignore = peer_->send({"REPLCONF", "shutdown", "1"});
  peer_.reset();
  return failure;
}

Status Link::introduce(const Settings& settings, std::string_view shard) {
  const int64_t port = settings.replica_announce_port != 0 ? settings.replica_announce_port
                                                           : settings.port_for_peers();
  TRY(peer_->ask({"REPLCONF", "listening-port", IntegerText(port)}));
  if (!settings.replica_announce_ip.empty())
    TRY(peer_->ask({"REPLCONF", "ip-address", settings.replica_announce_ip}));
  if (settings.cluster_enabled) TRY(peer_->ask({"REPLCONF", "shard", shard}));
  TRY(peer_->ask({"REPLCONF", "capa", "eof", "capa", "psync2"}));
  // Valkey sends its newer encodings only to replicas that announce this version. Other servers
  // refuse the option, which is harmless.
  std::ignore = peer_->ask({"REPLCONF", "version", "9.0.0"});
  TRY(peer_->send({"REPLCONF", "dialect", "roarkv"}));
  is_foreign_ = TRY(peer_->read_line()) != "+OK";
  return {};
}

Status Link::learn_lineage() {
  if (is_foreign_) return {};
  TRY(peer_->ask({"REPLCONF", "node", follower_.name_}));
  const Result<std::string> text = peer_->ask({"REPLCONF", "lineage", "1"});
  if (text.status().message().starts_with("ERR Unrecognized REPLCONF option")) return {};
  TRY(text.status().copy());
  lineage_ = parse_lineage(*text);
  return lineage_ ? Status() : refused(*text);
}

// As in Redis, PSYNC names the first byte that is missing, counting from 1.
Status Link::negotiate(bool may_discard_data) {
  if (lineage_ && !may_discard_data &&
      journal_.provenance.compare_with(*lineage_) == Divergence::kAll &&
      holds_data(context_.keyspace, follower_.libraries_, applier_.locks())) {
    return Error{
        "the primary's history does not contain this replica's data, so the replica keeps it. "
        "REPLICAOF overrules that",
        FullSync::kRefused};
  }
  const bool can_resume =
      journal_.feed.active() && journal_.provenance.completeness() == Completeness::kWhole;
  const Position own = is_foreign_ ? foreign_ : can_resume ? journal_.feed.position() : Position();
  const std::string id = own.id.empty() ? "?" : own.id;
  const std::string next = own.id.empty() ? "-1" : std::to_string(own.offset + 1);
  TRY(follower_.is_failing_over() ? peer_->send({"PSYNC", id, next, "FAILOVER"})
                                  : peer_->send({"PSYNC", id, next}));
  // Saving a snapshot can take any time, so rely on TCP keep-alive to detect a dead primary.
  const Time timeout = peer_->exchange_timeout(follower_.is_failing_over() ? 5000 : kNever);
  const std::string reply = TRY(peer_->read_line());
  peer_->exchange_timeout(timeout);
  const std::vector<std::string> words = split_words(reply).value_or(std::vector<std::string>());
  const bool has_local_writes = words.size() == 4 && words[3] == kLocalWritesMark;
  const std::optional<uint64_t> offset =
      (words.size() == 3 || has_local_writes) && words[0] == "+FULLRESYNC"
          ? parse_decimal<uint64_t>(words[2])
          : std::nullopt;
  if ((!offset && (words.size() != 2 || words[0] != "+CONTINUE")) || !is_one_word(words[1]))
    return refused(reply);
  follower_.end_failover();
  TRY(offset ? copy_everything({words[1], *offset}, may_discard_data, has_local_writes)
             : resume(words[1], own.offset));
  follower_.update(generation_, [](Follower::Report& report) {
    report.may_discard_data = report.refuses = false;
  });
  return {};
}

Status Link::resume(const std::string& id, uint64_t offset) {
  message::info("Resuming from the primary at offset {}", offset);
  if (is_foreign_) {
    foreign_.id = id;
    return {};
  }
  // The primary's lineage lacks its id if it has been promoted just now, by PSYNC FAILOVER.
  Lineage lineage = lineage_.value_or(journal_.provenance.lineage());
  if (lineage.id != id) lineage = lineage.continued_as(id, {lineage.id, offset});
  applier_.locks().want_everything();
  const std::lock_guard gate(applier_.locks());
  if (!wanted()) return kUnwanted;
  journal_.provenance.resume(std::move(lineage));
  return {};
}

Status Link::copy_everything(Position position, bool may_discard_data, bool has_local_writes) {
  if (lineage_ && lineage_->id != position.id)
    return Error{"the primary's history has just changed"};
  follower_.update(generation_, [](Follower::Report& report) { report.state = State::kSync; });
  FullSync::Plan plan{.is_rdb = is_foreign_,
                      .offset = is_foreign_ ? 0 : position.offset,
                      .may_discard_data = may_discard_data,
                      .has_local_writes = has_local_writes};
  if (lineage_) {
    plan.lineage = *lineage_;
    plan.divergence = journal_.provenance.compare_with(*lineage_);
  } else {
    // This node's own replicas are told that the new data continues the old, less an unknown tail.
    const Lineage own = journal_.provenance.lineage();
    const bool is_same = position.id == (is_foreign_ ? foreign_.id : own.id);
    plan.lineage = own.continued_as(is_foreign_ ? new_history_id() : position.id, {own.id});
    plan.divergence = is_same ? Divergence::kNone : Divergence::kUnknown;
  }
  const auto is_wanted = [this] { return wanted(); };
  TRY(FullSync({context_, follower_.folder_, follower_.libraries_, applier_}, *peer_, is_wanted,
               std::move(plan))
          .run());

  message::info("Copied the primary's data, at offset {}", position.offset);
  foreign_ = is_foreign_ ? std::move(position) : Position();
  redis_stream_ = {};
  unsynced_.clear();
  synced_ = 0;
  return {};
}

Status Link::stream(Time timeout) {
  constexpr Time kLongestSilence = 500;  // Between this replica's acknowledgements.
  constexpr uint64_t kMostUnwritten = 64 << 20;
  Time heard = context_.clock.now();
  Time spoken = 0;
  for (bool fresh = true, owes_ack = true;;) {
    Buffer& input = peer_->input;
    const Time now = context_.clock.now();
    if (fresh) {
      applier_.refresh_settings();
      const auto apply_foreign = [&](std::span<const LoggedCommand> commands,
                                     size_t bytes) -> Status {
        TRY(apply(commands));
        foreign_.offset += bytes;
        return {};
      };
      input.consume(TRY(is_foreign_ ? redis_stream_.read(input.view(), apply_foreign)
                                    : apply_frames(input.view())));
      journal_.log.flush();
      if (journal_.log.appended() - journal_.log.committed() > kMostUnwritten)
        TRY(journal_.log.sync());
      heard = now;
      // The margin is for the time that the primary's word took, and for the difference of clocks.
      context_.role.settled_until = std::max<Time>((lineage_ ? in_sync_at_ : now) - timeout, 0);
      follower_.update(generation_, [&](Follower::Report& report) {
        report.state = State::kConnected;
        report.heard = now;
        report.in_sync_at = lineage_ ? in_sync_at_ : now;
        report.error.clear();
        report.foreign_offset = is_foreign_ ? std::optional(foreign_.offset) : std::nullopt;
      });
    }
    const bool reached_disk =
        !unsynced_.empty() && unsynced_.front().first <= journal_.log.synced();
    if (owes_ack || fresh || reached_disk || now - spoken >= kLongestSilence) {
      owes_ack = !TRY(acknowledge());
      spoken = now;
    }
    if (now - heard > timeout) return Error{"the primary has been silent for repl-timeout"};
    const bool expects_sync =
        !unsynced_.empty() && context_.config.get()->appendfsync == SyncPolicy::kAlways;
    fresh = TRY(peer_->poll(expects_sync ? 1 : owes_ack ? 10 : 100));
  }
}

// A few dozen commands at a time, so that their keys can be prefetched.
Result<size_t> Link::apply_frames(std::string_view bytes) {
  constexpr size_t kBatchSize = 64;
  constexpr size_t kPrefetchesItself = 8;  // Commands in one frame, which does so under its locks.
  CommandList commands;
  std::vector<std::pair<std::string_view, size_t>> frames;  // With where their commands end.
  for (ByteReader in(bytes);; commands.clear(), frames.clear()) {
    while (frames.size() < kBatchSize && commands.size() < kBatchSize && !in.done()) {
      ByteReader ahead = in;
      const Result<uint64_t> size = ahead.varint();
      if (!size.ok() || *size > ahead.rest().size()) break;
      if (*size == 0 && lineage_) {
        const Result<uint64_t> log_offset = ahead.varint();
        if (!log_offset.ok() || ahead.done()) break;
        note_mark(*log_offset, ahead.bytes(1)->front() != 0);
      }
      const std::string_view payload = *ahead.bytes(*size);
      in = ahead;
      TRY(commands.add_payload(payload));
      frames.emplace_back(payload, commands.size());
    }
    if (frames.empty()) return bytes.size() - in.rest().size();
    const std::span<const LoggedCommand> all = commands.all();
    if (all.size() < frames.size() * kPrefetchesItself) applier_.prefetch(all);
    for (size_t first = 0; const auto& [payload, end] : frames) {
      TRY(apply(all.subspan(first, end - first), payload));
      first = end;
    }
  }
}

Status Link::apply(std::span<const LoggedCommand> commands, std::string_view frame) {
  if (commands.empty()) return {};
  const Status applied = applier_.apply(commands, frame, [this] { return wanted(); });
  if (applied.ok()) return {};
  if (!wanted()) return kUnwanted;
  // The data has diverged from the primary's, and only a full sync can repair it.
  journal_.provenance.limit_to(Completeness::kPartial);
  // What Redis sent would fail again after that, unless it was a local write that stood in its way.
  const bool is_fatal = is_foreign_ && !journal_.provenance.has_local_writes();
  if (!is_fatal) foreign_ = {};
  return fail_as(is_fatal ? FullSync::kFatal : "ERR", "cannot apply {}", applied.message());
}

void Link::note_mark(uint64_t log_offset, bool in_sync) {
  journal_.provenance.note_primary_log_offset(log_offset);
  in_sync_at_ = in_sync ? context_.clock.now() : 0;
}

// The primary tells its clients that acknowledged writes are safe, so they must first be able to
// survive a crash of this process. Returns false if they cannot yet.
Result<bool> Link::acknowledge() {
  constexpr size_t kMostRemembered = 1024;
  if (!is_foreign_ && (journal_.log_needs_snapshot() || !journal_.log.commit())) return false;
  journal_.provenance.refresh();
  const uint64_t held = is_foreign_ ? foreign_.offset : journal_.feed.offset();
  const Log& log = journal_.log;
  if (log.enabled() && held != (unsynced_.empty() ? synced_ : unsynced_.back().second)) {
    if (unsynced_.size() == kMostRemembered) unsynced_.pop_back();
    unsynced_.emplace_back(log.appended(), held);
  }
  const bool log_counts = !unsynced_.empty() && !journal_.log_needs_snapshot();
  for (; log_counts && !unsynced_.empty() && unsynced_.front().first <= log.synced();
       unsynced_.pop_front())
    synced_ = unsynced_.front().second;
  TRY(peer_->send({"REPLCONF", "ACK", IntegerText(held), "FACK", IntegerText(synced_)}));
  return true;
}

}  // namespace roarkv
