#include "core/roaring/formats.h"

#include <fstream>
#include <memory>

#include <gmock/gmock.h>
#include <roaring/roaring.h>

#include "tests/core/roaring/model.h"

namespace roarkv {
namespace {

using namespace std::string_literals;
using CRoaring = std::unique_ptr<roaring_bitmap_t, decltype(&roaring_bitmap_free)>;

CRoaring own(roaring_bitmap_t* bitmap) { return {bitmap, roaring_bitmap_free}; }

CRoaring to_croaring(const Bitmap& bitmap) {
  const std::string bytes = kPortableFormat.to_string(bitmap, Width::k32);
  return own(roaring_bitmap_portable_deserialize_safe(bytes.data(), bytes.size()));
}

Ids ids_through_portable(const CRoaring& bitmap) {
  std::string bytes(roaring_bitmap_portable_size_in_bytes(bitmap.get()), '\0');
  roaring_bitmap_portable_serialize(bitmap.get(), bytes.data());
  return ids_of(*kPortableFormat.read(bytes, Width::k32));
}

std::string refusal(const Format& format, std::string_view bytes, Width width = Width::k32) {
  return std::string(format.read(bytes, width).status().message());
}

using FormatsTest = OnEachTarget;
ROARKV_ON_EACH_TARGET(FormatsTest);

TEST_P(FormatsTest, CRoaringReadsOurBitmapsAndCombinesThemAlike) {
  Random random(GetParam());
  for (int round = 0; round < 25; ++round) {
    const Ids ids = random_ids(random, {0, 1, 2, 9, UINT16_MAX});
    const Bitmap a = Bitmap::of(ids);
    const Bitmap b = Bitmap::of(random_ids(random, {0, 1, UINT16_MAX}));
    const CRoaring x = to_croaring(a);
    const CRoaring y = to_croaring(b);
    std::vector<uint32_t> theirs(roaring_bitmap_get_cardinality(x.get()));
    roaring_bitmap_to_uint32_array(x.get(), theirs.data());
    ASSERT_EQ(Ids(theirs.begin(), theirs.end()), ids);
    ASSERT_EQ(ids_through_portable(own(roaring_bitmap_and(x.get(), y.get()))),
              ids_of(combine(Op::kAnd, a, b)));
    ASSERT_EQ(ids_through_portable(own(roaring_bitmap_or(x.get(), y.get()))),
              ids_of(combine(Op::kOr, a, b)));
    ASSERT_EQ(ids_through_portable(own(roaring_bitmap_xor(x.get(), y.get()))),
              ids_of(combine(Op::kXor, a, b)));
  }
}

TEST_P(FormatsTest, EachFormatReadsWhatItWrote) {
  Random random(GetParam());
  for (int round = 0; round < 6; ++round) {
    const Ids narrow = random_ids(random, {0, 1, 2, 5, 7});
    const Ids wide = random_ids(random, {0, 1, 1 << 16, 5 << 16, kLastKey});
    for (const Format* format : {&kPortableFormat, &kGarnetFormat, &kBitmapFormat, &kTextFormat}) {
      ASSERT_EQ(
          ids_of(*format->read(format->to_string(Bitmap::of(narrow), Width::k32), Width::k32)),
          narrow);
    }
    for (const Format* format : {&kPortableFormat, &kTextFormat}) {
      ASSERT_EQ(ids_of(*format->read(format->to_string(Bitmap::of(wide), Width::k64), Width::k64)),
                wide);
    }
  }
}

TEST(Formats, WriteTheSameBytesForABitmapThatFavorsSpeed) {
  Bitmap smallest;
  for (uint64_t id = 0; id < kChunkIds; id += 20) smallest.add(id);
  Bitmap quickest = smallest;
  quickest.favor_speed(0);
  ASSERT_EQ(quickest.begin()->form(), Form::kBitset);
  for (const Format* format : {&kPortableFormat, &kGarnetFormat, &kBitmapFormat, &kTextFormat})
    EXPECT_EQ(format->to_string(quickest, Width::k32), format->to_string(smallest, Width::k32));
}

TEST(Formats, LayOutTheirBytesAsSpecified) {
  const Bitmap bitmap = Bitmap::of({1, 9});
  EXPECT_EQ(kBitmapFormat.to_string(bitmap, Width::k32), "\x40\x40");
  EXPECT_EQ(kTextFormat.to_string(bitmap, Width::k32), "1\n9\n");
  EXPECT_EQ(kGarnetFormat.to_string(bitmap, Width::k32), "\1\1\0\0\0\0\0\1\2\0\0\0\1\0\11\0"s);
  EXPECT_EQ(kPortableFormat.to_string({}, Width::k32), "\x3a\x30\0\0\0\0\0\0"s);
}

TEST(Formats, RefuseEveryTruncationAndSurviveEveryDamagedByte) {
  Bitmap bitmap = Bitmap::of({1, 5, 9, 70'000, 200'000, 300'000});
  bitmap.apply_range(Op::kOr, 140'000, 140'050);
  bitmap.apply_range(Op::kOr, 140'060, 140'090);
  for (const auto& [format, width] : {std::pair(&kPortableFormat, Width::k32),
                                      {&kPortableFormat, Width::k64},
                                      {&kGarnetFormat, Width::k32}}) {
    const std::string bytes = format->to_string(bitmap, width);
    EXPECT_EQ(refusal(*format, bytes + "xy", width), "2 bytes follow the end of the bitmap");
    for (size_t at = 0; at < bytes.size(); ++at) {
      EXPECT_EQ(refusal(*format, bytes.substr(0, at), width), "the data is truncated");
      for (const int flip : {1, 0x80, 0xff}) {
        std::string damaged = bytes;
        damaged[at] = static_cast<char>(damaged[at] ^ flip);
        if (const Result<Bitmap> read = format->read(damaged, width); read.ok())
          read->check_invariants();
      }
    }
  }
}

TEST(Formats, NameWhatIsWrong) {
  const std::string runs = "\x3b\x30\0\0\1\0\0\3\0\2\0"s;
  EXPECT_EQ(refusal(kPortableFormat, runs + "\1\0\1\0\2\0\1\0"s),
            "a chunk's runs overlap, or are not in ascending order");
  EXPECT_EQ(refusal(kPortableFormat, runs + "\1\0\1\0\7\0\2\0"s),
            "a chunk's cardinality does not match its contents");
  EXPECT_EQ(refusal(kPortableFormat, runs + "\1\0\1\0\xff\xff\1\0"s),
            "a run passes the end of its chunk");
  EXPECT_EQ(refusal(kGarnetFormat, "\2\0\0\0\0"s), "version 2 is unknown");
  EXPECT_EQ(refusal(kGarnetFormat, "\1\1\0\0\0\0\0\3"s), "container kind 3 is unknown");
  EXPECT_EQ(refusal(kGarnetFormat, "\1\1\0\0\0\0\0\1\2\0\0\0\11\0\1\0"s),
            "a chunk's values are not in ascending order");
  EXPECT_EQ(refusal(kGarnetFormat, "\1\2\0\0\0\5\0\1\1\0\0\0\1\0\5\0\1\1\0\0\0\1\0"s),
            "the chunks are not in ascending order");
}

TEST(PortableFormat, ReadsTheFilesOfItsSpecification) {
  const char* folder = std::getenv("ROARKV_DATA");
  if (folder == nullptr) GTEST_SKIP() << "ROARKV_DATA is not set";
  const auto read = [&](const char* name, Width width) {
    std::ifstream file(folder + "/roaring-format/"s + name, std::ios::binary);
    return ids_of(*kPortableFormat.read(std::string(std::istreambuf_iterator(file), {}), width));
  };
  Ids ids;
  const auto add = [&](uint64_t begin, uint64_t end, uint64_t step = 1) {
    for (; begin < end; begin += step) ids.push_back(begin);
  };
  add(0, 100'000, 1000);
  add(300'000, 600'000, 3);
  add(700'000, 800'000);
  EXPECT_EQ(read("bitmapwithruns.bin", Width::k32), ids);
  EXPECT_EQ(read("bitmapwithoutruns.bin", Width::k32), std::exchange(ids, {}));
  add(0, 65'536, 2);
  add(1ULL << 32, (1ULL << 32) + 1'000'000);
  ids.push_back(1ULL << 48);
  EXPECT_EQ(read("bitmap64.bin", Width::k64), std::exchange(ids, {}));
  for (const uint64_t base : {0ULL, 1ULL << 32}) {
    add(base, base + 0x9001);
    add(base + 0xa000, base + 0x10001);
    add(base + 0x20000, base + 0x20006, 5);
    add(base + 0x80000, base + 0x90000, 2);
  }
  EXPECT_EQ(read("portable_bitmap64.bin", Width::k64), ids);
}

}  // namespace
}  // namespace roarkv
