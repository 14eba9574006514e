#include "core/types/geo.h"

#include "server/commands/shared/sorted_set.h"

namespace roarkv {
namespace {

using geo::Point;

Result<Point> next_point(Args& args) {
  const double longitude = TRY(args.next_double());
  const Point point{longitude, TRY(args.next_double())};
  if (!point.is_valid())
    return fail("invalid longitude,latitude pair {:f},{:f}", point.longitude, point.latitude);
  return point;
}

// Reads a unit, and returns its length in metres.
Result<double> next_unit(Args& args) {
  if (args.accept("M")) return 1.0;
  if (args.accept("KM")) return 1000.0;
  if (args.accept("FT")) return 0.3048;
  if (args.accept("MI")) return 1609.34;
  return Error{"unsupported unit provided. please use M, KM, FT, MI"};
}

void reply_point(Point point, Reply& reply) {
  reply.array(2);
  reply.real(point.longitude);
  reply.real(point.latitude);
}

Reply::Done reply_distance(double distance, Reply& reply) {
  return reply.bulk(fmt::format("{:.4f}", distance));
}

Status geoadd(Call& call) {
  Args& args = call.args;
  ScoreUpdate update;
  while (args.accept_flag(
      {{"NX", &update.only_new}, {"XX", &update.only_existing}, {"CH", &update.count_changed}})) {
  }
  if (args.done() || args.left() % 3 != 0 || (update.only_new && update.only_existing))
    return kSyntaxError;
  while (!args.done()) {
    const Point point = TRY(next_point(args));
    update.members.emplace_back(args.take(), point.score());
  }
  return update.apply(call, "zadd");
}

template <bool kAsHash>
Status locate(Call& call) {
  const SortedSet* set = TRY(find_or_empty<SortedSet>(call, call.key()));
  call.reply.array(call.args.left());
  for (const std::string_view member : call.args.rest()) {
    if (const std::optional<double> score = set->score(member)) {
      kAsHash ? void(call.reply.bulk(Point::of_score(*score).geohash()))
              : reply_point(Point::of_score(*score), call.reply);
    } else {
      kAsHash ? call.reply.null() : call.reply.null_array();
    }
  }
  return {};
}

Status geodist(Call& call) {
  const Argv members = call.args.take(2);
  if (call.args.left() > 1) return kSyntaxError;
  const double unit = call.args.done() ? 1 : TRY(next_unit(call.args));
  const SortedSet* set = TRY(find_or_empty<SortedSet>(call, call.key()));
  const std::optional<double> a = set->score(members[0]);
  const std::optional<double> b = set->score(members[1]);
  if (!a || !b) return call.reply.null();
  return reply_distance(distance(Point::of_score(*a), Point::of_score(*b)) / unit, call.reply);
}

// GEOSEARCH, GEOSEARCHSTORE and the GEORADIUS family, which differ only in syntax.
class Search {
 public:
  Search(Call& call, const SortedSet& set) : call_(call), args_(call.args), set_(set) {}

  Status read_point() {
    shape_.centre = TRY(next_point(args_));
    return {};
  }

  Status read_member() {
    const std::optional<double> score = set_.score(args_.take());
    if (!score && !set_.empty()) return Error{"could not decode requested zset member"};
    shape_.centre = Point::of_score(score.value_or(0));
    return {};
  }

  Status read_point_and_radius() {
    TRY(read_point());
    return read_radius();
  }

  // As in Redis, a missing key leaves the radius unread.
  Status read_member_and_radius() {
    TRY(read_member());
    if (!set_.empty()) return read_radius();
    args_.take(2);
    return {};
  }

  Status read_radius() {
    const double radius = TRY(args_.next_double({"need numeric radius"}));
    if (radius < 0) return Error{"radius cannot be negative"};
    unit_ = TRY(next_unit(args_));
    shape_.half_width = shape_.half_height = radius * unit_;
    return {};
  }

  // GEORADIUS's options.
  Status read_plain_options() {
    while (!args_.done()) {
      if (TRY(accept_common_option())) continue;
      if (!call_.command.is(kWrite) || args_.left() < 2) return kSyntaxError;
      stores_distance_ = args_.accept("STOREDIST");
      if (!stores_distance_ && !args_.accept("STORE")) return kSyntaxError;
      destination_ = args_.take();
    }
    return refuse_extras("STORE option in GEORADIUS");
  }

  // GEOSEARCH's, which include the centre and the shape.
  Status read_search_options(std::optional<std::string_view> destination) {
    destination_ = destination;
    std::optional<bool> from_member;
    std::optional<bool> by_box;
    while (!args_.done()) {
      if (TRY(accept_common_option()) ||
          (destination && args_.accept_flag({{"STOREDIST", &stores_distance_}})))
        continue;
      if (from_member != false && args_.left() > 1 && args_.accept("FROMMEMBER")) {
        from_member = true;
        TRY(read_member());
      } else if (from_member != true && args_.left() > 2 && args_.accept("FROMLONLAT")) {
        from_member = false;
        TRY(read_point());
      } else if (by_box != true && args_.left() > 2 && args_.accept("BYRADIUS")) {
        by_box = false;
        TRY(read_radius());
      } else if (by_box != false && args_.left() > 3 && args_.accept("BYBOX")) {
        by_box = true;
        TRY(read_box());
      } else {
        return kSyntaxError;
      }
    }
    TRY(refuse_extras("GEOSEARCHSTORE"));
    if (!from_member)
      return fail("exactly one of FROMMEMBER or FROMLONLAT can be specified for {}", args_[0]);
    if (!by_box) return fail("exactly one of BYRADIUS and BYBOX can be specified for {}", args_[0]);
    return {};
  }

  Status run(std::string_view event) {
    if (any_ && count_ == SIZE_MAX) return Error{"the ANY argument requires COUNT argument"};
    std::vector<Place> places = find_places();
    if (order_ == 0 && count_ != SIZE_MAX && !any_) order_ = 1;
    if (order_ != 0)
      std::ranges::stable_sort(places, {},
                               [&](const Place& place) { return order_ * place.distance; });
    places.resize(std::min(places.size(), count_));
    if (!destination_) return reply_places(places);
    SortedSet result;
    for (const Place& place : places)
      result.put(place.member, stores_distance_ ? place.distance : place.score, call_.limits());
    return store_sorted_set(call_, *destination_, std::move(result), event);
  }

 private:
  struct Place {
    std::string member;
    double score;
    double distance;
  };

  Status read_box() {
    const double width = TRY(args_.next_double({"need numeric width"}));
    const double height = TRY(args_.next_double({"need numeric height"}));
    if (width < 0 || height < 0) return Error{"height or width cannot be negative"};
    unit_ = TRY(next_unit(args_));
    shape_ = {shape_.centre, true, width * unit_ / 2, height * unit_ / 2};
    return {};
  }

  Result<bool> accept_common_option() {
    if (args_.accept("ASC")) {
      order_ = 1;
    } else if (args_.accept("DESC")) {
      order_ = -1;
    } else if (args_.left() > 1 && args_.accept("COUNT")) {
      const int64_t count = TRY(args_.next_integer());
      if (count <= 0) return Error{"COUNT must be > 0"};
      count_ = count;
    } else {
      return args_.accept_flag({{"WITHDIST", &with_distance_},
                                {"WITHHASH", &with_score_},
                                {"WITHCOORD", &with_point_},
                                {"ANY", &any_}});
    }
    return true;
  }

  int extras() const { return with_distance_ + with_score_ + with_point_; }

  Status refuse_extras(std::string_view subject) const {
    return destination_ && extras() != 0
               ? fail("{} is not compatible with WITHDIST, WITHHASH and WITHCOORD options", subject)
               : Status();
  }

  std::vector<Place> find_places() const {
    constexpr size_t kStep = 256;
    const size_t enough = any_ ? count_ : SIZE_MAX;
    const auto rank_of = [&](double bound) {
      return set_.partition_point([&](std::string_view, double score) { return score < bound; });
    };
    std::vector<Place> places;
    const auto consider = [&](std::string_view member, double score) {
      const Point point = Point::of_score(score);
      if (places.size() < enough && shape_.contains(point))
        places.push_back({std::string(member), score, distance(shape_.centre, point) / unit_});
    };
    for (const auto& [low, high] : shape_.cover()) {
      for (size_t rank = rank_of(low), end = rank_of(high); rank < end && places.size() < enough;
           rank += kStep) {
        set_.for_each({rank, std::min(rank + kStep, end)}, false, consider);
      }
    }
    return places;
  }

  Status reply_places(std::span<const Place> places) const {
    Reply& reply = call_.reply;
    reply.array(places.size());
    for (const Place& place : places) {
      if (extras() != 0) reply.array(1 + extras());
      reply.bulk(place.member);
      if (with_distance_) reply_distance(place.distance, reply);
      if (with_score_) reply.integer(static_cast<int64_t>(place.score));
      if (with_point_) reply_point(Point::of_score(place.score), reply);
    }
    return {};
  }

  Call& call_;
  Args& args_;
  const SortedSet& set_;
  geo::Shape shape_;
  double unit_ = 1;
  int order_ = 0;  // 1 for the nearest first, and -1 for the farthest.
  size_t count_ = SIZE_MAX;
  bool any_ = false;
  bool with_distance_ = false;
  bool with_score_ = false;
  bool with_point_ = false;
  bool stores_distance_ = false;
  std::optional<std::string_view> destination_;
};

template <Status (Search::*kReadCircle)()>
Status georadius(Call& call) {
  Search search(call, *TRY(find_or_empty<SortedSet>(call, call.key())));
  TRY((search.*kReadCircle)());
  TRY(search.read_plain_options());
  return search.run("georadiusstore");
}

Status geosearch(Call& call) {
  const std::optional<std::string_view> destination =
      call.command.is(kWrite) ? std::optional(call.args.take()) : std::nullopt;
  Search search(call,
                *TRY(find_or_empty<SortedSet>(call, destination ? call.args.take() : call.key())));
  TRY(search.read_search_options(destination));
  return search.run("geosearchstore");
}

void find_destination(Argv argv, FunctionRef<void(size_t)> found) {
  size_t destination = 0;
  for (size_t position = 5; position + 1 < argv.size(); ++position) {
    if (equals_ignoring_case(argv[position], "STORE") ||
        equals_ignoring_case(argv[position], "STOREDIST"))
      destination = ++position;
  }
  if (destination != 0) found(destination);
}

constexpr Keys kKeyAndDestination{.first = 1, .find = find_destination};

constexpr Command kCommands[] = {
    {.name = "geoadd",
     .arity = -5,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = geoadd,
     .syntax = "key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]",
     .summary = "Adds places to a sorted set."},
    {.name = "geopos",
     .arity = -2,
     .flags = kRead,
     .keys = kFirstKey,
     .run = locate<false>,
     .syntax = "key [member ...]",
     .summary = "Returns the longitudes and latitudes of places."},
    {.name = "geohash",
     .arity = -2,
     .flags = kRead,
     .keys = kFirstKey,
     .run = locate<true>,
     .syntax = "key [member ...]",
     .summary = "Returns the geohashes of places."},
    {.name = "geodist",
     .arity = -4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = geodist,
     .syntax = "key member1 member2 [M | KM | FT | MI]",
     .summary = "Returns the distance between two places."},
    {.name = "geosearch",
     .arity = -7,
     .flags = kRead,
     .keys = kFirstKey,
     .run = geosearch,
     .syntax =
         "key <FROMMEMBER member | FROMLONLAT longitude latitude> <BYRADIUS radius unit | BYBOX "
         "width height unit> [ASC | DESC] [COUNT count [ANY]] [WITHCOORD] [WITHDIST] [WITHHASH]",
     .summary = "Returns the places in a circle or a box."},
    {.name = "geosearchstore",
     .arity = -8,
     .flags = kWrite | kGrows,
     .keys = kTwoKeys,
     .use = {kOverwrite, kAccess},
     .run = geosearch,
     .syntax =
         "destination source <FROMMEMBER member | FROMLONLAT longitude latitude> <BYRADIUS radius "
         "unit | BYBOX width height unit> [ASC | DESC] [COUNT count [ANY]] [STOREDIST]",
     .summary = "Stores what GEOSEARCH returns."},
    {.name = "georadius",
     .arity = -6,
     .flags = kWrite | kGrows,
     .keys = kKeyAndDestination,
     .use = {kAccess, kOverwrite},
     .run = georadius<&Search::read_point_and_radius>,
     .syntax = "key longitude latitude radius unit [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count "
               "[ANY]] [ASC | DESC] [STORE key | STOREDIST key]",
     .summary = "Returns or stores the places around a point."},
    {.name = "georadius_ro",
     .arity = -6,
     .flags = kRead,
     .keys = kFirstKey,
     .run = georadius<&Search::read_point_and_radius>,
     .syntax = "key longitude latitude radius unit [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count "
               "[ANY]] [ASC | DESC]",
     .summary = "Returns the places around a point."},
    {.name = "georadiusbymember",
     .arity = -5,
     .flags = kWrite | kGrows,
     .keys = kKeyAndDestination,
     .use = {kAccess, kOverwrite},
     .run = georadius<&Search::read_member_and_radius>,
     .syntax = "key member radius unit [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC "
               "| DESC] [STORE key | STOREDIST key]",
     .summary = "Returns or stores the places around another."},
    {.name = "georadiusbymember_ro",
     .arity = -5,
     .flags = kRead,
     .keys = kFirstKey,
     .run = georadius<&Search::read_member_and_radius>,
     .syntax = "key member radius unit [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC "
               "| DESC]",
     .summary = "Returns the places around another."},
};

}  // namespace

Family geo_commands() { return {"geo", kCommands}; }

}  // namespace roarkv
