// MessagePack for scripts, as Redis's cmsgpack has it.
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "server/scripting/guards.h"
#include "server/scripting/string_builder.h"

namespace roarkv::lua {
namespace {

// The first bytes of the formats. Those of wider numbers and sizes follow each.
enum Marker : uint8_t {
  kFixMap = 0x80,
  kFixArray = 0x90,
  kFixString = 0xa0,
  kNil = 0xc0,
  kFalse = 0xc2,
  kTrue = 0xc3,
  kBinary8 = 0xc4,
  kFloat = 0xca,
  kDouble = 0xcb,
  kUnsigned8 = 0xcc,
  kSigned8 = 0xd0,
  kString8 = 0xd9,
  kArray16 = 0xdc,
  kMap16 = 0xde,
  kNegativeFixInteger = 0xe0,
};

class Packer {
 public:
  explicit Packer(lua_State* state) : state_(state), bytes_(state) {}

  void push_result() { bytes_.push(); }

  void pack(int index, int depth) {
    constexpr int kMaxDepth = 16;  // A deeper table becomes nil, which ends any cycle.
    const int type = lua_type(state_, index);
    if (type == LUA_TSTRING) {
      const std::string_view text = to_view(state_, index);
      text.size() < 32 ? put(kFixString + text.size()) : put_sized(kString8, 1, text.size());
      bytes_.append(text);
    } else if (type == LUA_TNUMBER) {
      pack_number(lua_tonumber(state_, index));
    } else if (type == LUA_TBOOLEAN) {
      put(lua_toboolean(state_, index) != 0 ? kTrue : kFalse);
    } else if (type == LUA_TTABLE && depth < kMaxDepth) {
      luaL_checkstack(state_, 4, "in cmsgpack.pack");
      lua_pushvalue(state_, index);  // The original may be a key that lua_next still needs.
      unwrap_view(state_, -1);
      pack_table(lua_gettop(state_), depth + 1);
      lua_pop(state_, 1);
    } else {
      put(kNil);
    }
  }

 private:
  void put(uint64_t value, int size = 1) {
    while (size-- > 0) bytes_.append(static_cast<char>(value >> 8 * size));
  }

  // In the narrowest of the formats from `marker` on, whose first has `size` bytes.
  void put_sized(uint8_t marker, int size, uint64_t value, int bits = 0) {
    for (bits = bits != 0 ? bits : std::bit_width(value); bits > 8 * size; size *= 2) ++marker;
    put(marker);
    put(value, size);
  }

  void pack_number(double number) {
    const int64_t whole = to_int64(number);
    const bool fits_float =
        std::isinf(number) || std::abs(number) <= std::numeric_limits<float>::max();
    if (number < 0x1p63 && static_cast<double>(whole) == number) {
      if (whole >= -32 && whole < 128) return put(whole);
      if (whole >= 0) return put_sized(kUnsigned8, 1, whole);
      put_sized(kSigned8, 1, whole, std::bit_width(~static_cast<uint64_t>(whole)) + 1);
    } else if (fits_float && static_cast<float>(number) == number) {
      put_sized(kFloat, 4, std::bit_cast<uint32_t>(static_cast<float>(number)));
    } else {
      put_sized(kDouble, 8, std::bit_cast<uint64_t>(number));
    }
  }

  void pack_table(int table, int depth) {
    int size = 0;
    double largest = 0;
    for (lua_pushnil(state_); lua_next(state_, table) != 0; lua_pop(state_, 1), ++size) {
      const double key = lua_type(state_, -2) == LUA_TNUMBER ? lua_tonumber(state_, -2) : 0;
      largest = std::max(largest, key >= 1 && key == std::floor(key) ? key : HUGE_VAL);
    }
    const bool is_array = largest == size;
    size < 16 ? put((is_array ? kFixArray : kFixMap) + size)
              : put_sized(is_array ? kArray16 : kMap16, 2, size);
    const int top = lua_gettop(state_);
    if (is_array) {
      for (int index = 1; index <= size; ++index, lua_pop(state_, 1)) {
        lua_rawgeti(state_, table, index);
        pack(top + 1, depth);
      }
      return;
    }
    for (lua_pushnil(state_); lua_next(state_, table) != 0; lua_pop(state_, 1)) {
      pack(top + 1, depth);
      pack(top + 2, depth);
    }
  }

  lua_State* state_;
  StringBuilder bytes_;
};

class Unpacker {
 public:
  Unpacker(lua_State* state, std::string_view bytes) : state_(state), rest_(bytes) {}

  size_t left() const { return rest_.size(); }

  // Pushes one value.
  void unpack(int depth = 0) {
    constexpr int kMaxDepth = 1000;
    if (depth > kMaxDepth) luaL_error(state_, "Too many nested structures in input.");
    luaL_checkstack(state_, 3,
                    "too many return values at once; use unpack_one or unpack_limit instead.");
    const int marker = static_cast<int>(number(1));
    const auto among = [marker](int first, int count) {
      return marker >= first && marker < first + count;
    };
    const auto sized = [&](int first, int size) { return number(size << (marker - first)); };

    if (marker < kFixMap || marker >= kNegativeFixInteger)
      return lua_pushnumber(state_, static_cast<int8_t>(marker));
    if (among(kFixMap, 16)) return unpack_table(marker - kFixMap, true, depth);
    if (among(kMap16, 2)) return unpack_table(sized(kMap16, 2), true, depth);
    if (among(kFixArray, 16)) return unpack_table(marker - kFixArray, false, depth);
    if (among(kArray16, 2)) return unpack_table(sized(kArray16, 2), false, depth);
    if (among(kFixString, 32)) return push(state_, take(marker - kFixString));
    if (among(kString8, 3)) return push(state_, take(sized(kString8, 1)));
    if (among(kBinary8, 3)) return push(state_, take(sized(kBinary8, 1)));
    if (among(kFalse, 2)) return lua_pushboolean(state_, marker == kTrue);
    if (marker == kNil) return lua_pushnil(state_);
    if (marker == kFloat)
      return lua_pushnumber(state_, std::bit_cast<float>(static_cast<uint32_t>(number(4))));
    if (marker == kDouble) return lua_pushnumber(state_, std::bit_cast<double>(number(8)));
    if (among(kUnsigned8, 4))
      return lua_pushnumber(state_, static_cast<double>(sized(kUnsigned8, 1)));
    if (!among(kSigned8, 4)) luaL_error(state_, "Bad data format in input.");
    const int unused = 64 - (8 << (marker - kSigned8));
    lua_pushinteger(state_, static_cast<int64_t>(sized(kSigned8, 1) << unused) >> unused);
  }

 private:
  std::string_view take(uint64_t size) {
    if (size > rest_.size()) luaL_error(state_, "Missing bytes in input.");
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  uint64_t number(int size) {
    uint64_t value = 0;
    for (const char byte : take(size)) value = value << 8 | static_cast<uint8_t>(byte);
    return value;
  }

  void unpack_table(uint64_t size, bool keyed, int depth) {
    lua_newtable(state_);
    for (uint64_t index = 1; index <= size; ++index) {
      keyed ? unpack(depth + 1) : lua_pushnumber(state_, static_cast<double>(index));
      unpack(depth + 1);
      lua_rawset(state_, -3);
    }
  }

  lua_State* state_;
  std::string_view rest_;
};

int pack(lua_State* state) {
  const int count = lua_gettop(state);
  luaL_argcheck(state, count > 0, 0, "MessagePack pack needs input.");
  Packer packer(state);
  for (int index = 1; index <= count; ++index) packer.pack(index, 0);
  packer.push_result();
  return 1;
}

int unpack_all(lua_State* state) {
  int count = 0;
  for (Unpacker in(state, check_view(state, 1)); in.left() != 0; ++count) in.unpack();
  return count;
}

// Returns the offset of the next value, or -1 after the last, and then the values.
int unpack_some(lua_State* state, lua_Integer limit, lua_Integer offset) {
  const std::string_view bytes = check_view(state, 1);
  if (limit < 0 || offset < 0 || std::cmp_greater(offset, bytes.size())) {
    return luaL_error(state, "Invalid request to unpack: the offset or the limit is out of range.");
  }
  Unpacker in(state, bytes.substr(offset));
  int count = 0;
  for (; count < limit && in.left() != 0; ++count) in.unpack();
  lua_pushinteger(state, in.left() == 0 ? -1 : static_cast<lua_Integer>(bytes.size() - in.left()));
  lua_insert(state, -count - 1);
  return count + 1;
}

int unpack_one(lua_State* state) { return unpack_some(state, 1, luaL_optinteger(state, 2, 0)); }

int unpack_limit(lua_State* state) {
  return unpack_some(state, luaL_checkinteger(state, 2), luaL_optinteger(state, 3, 0));
}

}  // namespace

int open_cmsgpack(lua_State* state) {
  constexpr luaL_Reg kFunctions[] = {{"pack", pack},
                                     {"unpack", unpack_all},
                                     {"unpack_one", unpack_one},
                                     {"unpack_limit", unpack_limit},
                                     {}};
  push_tagged(state, "_NAME", "cmsgpack");
  luaL_register(state, nullptr, kFunctions);
  lua_pushliteral(state, "lua-cmsgpack 0.4.0");
  lua_setfield(state, -2, "_VERSION");
  return 1;
}

}  // namespace roarkv::lua
