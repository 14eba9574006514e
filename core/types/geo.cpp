#include "core/types/geo.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace roarkv::geo {
namespace {

constexpr int kFinestLevel = 26;
constexpr double kEarthRadius = 6372797.560856;
constexpr double kHalfEquator = 20037726.37;

double radians(double degrees) { return degrees * (std::numbers::pi / 180); }
double degrees(double radians) { return radians / (std::numbers::pi / 180); }

// Cuts -limit..limit into 2^level cells.
struct Axis {
  uint64_t cell_of(double value, int level) const {
    return static_cast<uint64_t>(std::ldexp((value + limit) / (2 * limit), level));
  }
  double start_of(int64_t cell, int level) const {
    return -limit + std::ldexp(static_cast<double>(cell), -level) * (2 * limit);
  }
  double middle_of(int64_t cell) const {
    return std::clamp((start_of(cell, kFinestLevel) + start_of(cell + 1, kFinestLevel)) / 2, -limit,
                      limit);
  }

  double limit;
};

constexpr Axis kLongitude{180};
constexpr Axis kLatitude{85.05112878};

uint64_t interleave(uint64_t column, uint64_t row) {
  uint64_t bits = 0;
  for (int bit = 0; bit < 32; ++bit)
    bits |= (((column >> bit) & 1) << 1 | ((row >> bit) & 1)) << 2 * bit;
  return bits;
}

int64_t even_bits(uint64_t bits) {
  bits &= 0x5555555555555555;
  int shift = 1;
  for (const uint64_t mask : {0x3333333333333333, 0x0f0f0f0f0f0f0f0f, 0x00ff00ff00ff00ff,
                              0x0000ffff0000ffff, 0x00000000ffffffffL}) {
    bits = (bits | bits >> std::exchange(shift, 2 * shift)) & mask;
  }
  return static_cast<int64_t>(bits);
}

double latitude_distance(Point a, Point b) {
  return kEarthRadius * std::abs(radians(b.latitude) - radians(a.latitude));
}

// Returns a grid level whose cells are about as large as the radius. Cells are narrower near the
// poles, so the level drops there. This heuristic, with its thresholds of 66 and 80 degrees,
// follows Redis's geohashEstimateStepsByRadius.
int level_for(double radius, double latitude) {
  if (radius == 0) return kFinestLevel;
  int level = -1 - (std::abs(latitude) > 66) - (std::abs(latitude) > 80);
  for (; radius < kHalfEquator; ++level) radius *= 2;
  return std::clamp(level, 1, kFinestLevel);
}

// How a shape lies along one axis.
struct Extent {
  int64_t home(int level) const { return static_cast<int64_t>(axis.cell_of(centre, level)); }

  // Whether the shape extends beyond the cell that is `steps` cells from the centre's, on `side`.
  bool passes(int side, int steps, int level) const {
    return side > 0 ? high > axis.start_of(home(level) + 1 + steps, level)
                    : low < axis.start_of(home(level) - steps, level);
  }
  bool fits_three_cells(int level) const { return !passes(1, 1, level) && !passes(-1, 1, level); }
  bool needs(int side, int level) const {
    return side == 0 || level < 2 || low == high || passes(side, 0, level);
  }
  uint64_t neighbour(int side, int level) const {
    return (home(level) + side) & ((uint64_t{1} << level) - 1);
  }

  Axis axis;
  double centre;
  double low;
  double high;
};

Extent extent_around(Axis axis, double centre, double half_span) {
  return {axis, centre, centre - half_span, centre + half_span};
}

// The smallest box of longitudes and latitudes around a shape.
struct Bounds {
  Extent columns;
  Extent rows;
  double radius;  // Of a circle around the shape, in metres.
};

Bounds bounds_of_circle_or_box(const Shape& shape) {
  const auto [longitude, latitude] = shape.centre;
  const double half_span = degrees(shape.half_height / kEarthRadius);
  const double nearest_pole = std::min(std::abs(latitude) + half_span, 89.99);
  return {extent_around(kLongitude, longitude,
                        degrees(shape.half_width / kEarthRadius / std::cos(radians(nearest_pole)))),
          extent_around(kLatitude, latitude, half_span),
          shape.is_box ? std::hypot(shape.half_width, shape.half_height) : shape.half_width};
}

Bounds bounds_of_polygon(const Shape& shape) {
  const auto extent = [&](Axis axis, double Point::* coordinate) {
    const auto [low, high] = std::ranges::minmax(shape.vertices, {}, coordinate);
    const double centre = std::clamp(shape.centre.*coordinate, -axis.limit, axis.limit);
    return Extent{axis, centre, low.*coordinate, high.*coordinate};
  };
  Bounds bounds{extent(kLongitude, &Point::longitude), extent(kLatitude, &Point::latitude), 0};
  for (const double longitude : {bounds.columns.low, bounds.columns.high}) {
    for (const double latitude : {bounds.rows.low, bounds.rows.high})
      bounds.radius = std::max(bounds.radius, distance(shape.centre, {longitude, latitude}));
  }
  return bounds;
}

// A point is inside if a ray from it to the east crosses an odd number of edges.
bool is_inside(Point point, const std::vector<Point>& vertices) {
  bool inside = false;
  Point from = vertices.back();
  for (const Point to : vertices) {
    if ((from.latitude > point.latitude) != (to.latitude > point.latitude)) {
      const double east = (from.longitude - to.longitude) * (point.latitude - to.latitude) /
                          (from.latitude - to.latitude);
      inside ^= point.longitude < to.longitude + east;
    }
    from = to;
  }
  return inside;
}

}  // namespace

Point Point::of_score(double score) {
  const uint64_t bits = std::abs(score) < 0x1p63 ? static_cast<int64_t>(score) : 0;
  return {kLongitude.middle_of(even_bits(bits >> 1)), kLatitude.middle_of(even_bits(bits))};
}

bool Point::is_valid() const {
  return std::abs(longitude) <= kLongitude.limit && std::abs(latitude) <= kLatitude.limit;
}

double Point::score() const {
  return static_cast<double>(interleave(kLongitude.cell_of(longitude, kFinestLevel),
                                        kLatitude.cell_of(latitude, kFinestLevel)));
}

std::string Point::geohash() const {
  constexpr std::string_view kLetters = "0123456789bcdefghjkmnpqrstuvwxyz";
  const uint64_t bits = interleave(kLongitude.cell_of(longitude, kFinestLevel),
                                   Axis{90}.cell_of(latitude, kFinestLevel));
  std::string hash(11, '0');
  for (int i = 0; i < 10; ++i) hash[i] = kLetters[(bits >> (47 - 5 * i)) % 32];
  return hash;
}

// The haversine formula.
double distance(Point a, Point b) {
  const double across = std::sin((radians(b.longitude) - radians(a.longitude)) / 2);
  if (across == 0) return latitude_distance(a, b);
  const double along = std::sin((radians(b.latitude) - radians(a.latitude)) / 2);
  return 2 * kEarthRadius *
         std::asin(std::sqrt(along * along + std::cos(radians(a.latitude)) *
                                                 std::cos(radians(b.latitude)) * across * across));
}

Shape Shape::polygon(std::vector<Point> vertices) {
  double x = 0;
  double y = 0;
  double z = 0;
  for (const auto [longitude, latitude] : vertices) {
    x += std::cos(radians(latitude)) * std::cos(radians(longitude));
    y += std::cos(radians(latitude)) * std::sin(radians(longitude));
    z += std::sin(radians(latitude));
  }
  return {.centre = {degrees(std::atan2(y, x)), degrees(std::atan2(z, std::sqrt(x * x + y * y)))},
          .vertices = std::move(vertices)};
}

bool Shape::contains(Point point) const {
  if (!vertices.empty()) return is_inside(point, vertices);
  if (!is_box) return distance(centre, point) <= half_width;
  return latitude_distance(point, centre) <= half_height &&
         distance(point, {centre.longitude, point.latitude}) <= half_width;
}

std::vector<std::pair<double, double>> Shape::cover() const {
  const Bounds bounds =
      vertices.empty() ? bounds_of_circle_or_box(*this) : bounds_of_polygon(*this);
  const Extent& columns = bounds.columns;
  const Extent& rows = bounds.rows;
  int level = level_for(bounds.radius, centre.latitude);
  while (level > 1 && !(rows.fits_three_cells(level) && columns.fits_three_cells(level))) --level;

  // Visit the cells in Redis's order, since that decides the order of unsorted replies.
  constexpr std::pair<int, int> kNeighbours[] = {{0, 0}, {0, 1},  {0, -1}, {1, 0},  {-1, 0},
                                                 {1, 1}, {-1, 1}, {1, -1}, {-1, -1}};
  std::vector<std::pair<double, double>> ranges;
  const auto add = [&](uint64_t cell) {
    const int shift = 2 * (kFinestLevel - level);
    const std::pair range(static_cast<double>(cell << shift),
                          static_cast<double>((cell + 1) << shift));
    if (std::ranges::count(ranges, range) == 0) ranges.push_back(range);
  };
  // A point on the very edge of the map falls in an extra cell past the last, so add the centre's
  // cell without wrapping.
  add(interleave(columns.home(level), rows.home(level)));
  for (const auto& [east, north] : kNeighbours) {
    if (columns.needs(east, level) && rows.needs(north, level))
      add(interleave(columns.neighbour(east, level), rows.neighbour(north, level)));
  }
  return ranges;
}

}  // namespace roarkv::geo
