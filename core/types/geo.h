#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

// Places on the Earth as the scores of a sorted set, as Redis has them: 26 bits of latitude
// interleaved with 26 of longitude, so that a range of scores is a cell of a grid.
namespace roarkv::geo {

struct Point {
  static Point of_score(double score);  // The middle of its cell.

  bool is_valid() const;  // Within the Mercator projection.
  double score() const;
  std::string geohash() const;  // The standard 11 letters.

  double longitude = 0;
  double latitude = 0;
};

double distance(Point a, Point b);  // In metres.

// A circle or a box, with sizes in metres, or a polygon.
struct Shape {
  // Its edges are straight on a map of longitude and latitude, and do not cross the 180th meridian.
  // Its centre is the mean of its vertices on the sphere.
  static Shape polygon(std::vector<Point> vertices);

  bool contains(Point point) const;

  // Up to nine half-open ranges of scores that cover the shape.
  std::vector<std::pair<double, double>> cover() const;

  Point centre;
  bool is_box = false;
  double half_width = 0;  // A circle's radius is both.
  double half_height = 0;
  std::vector<Point> vertices;  // Of a polygon, which has no sizes.
};

}  // namespace roarkv::geo
