// Sealed files on a real disk, which are cut while they are mapped.
#include <filesystem>
#include <thread>

#include <gtest/gtest.h>

#include "persistence/sealed/writer.h"

namespace roarkv {
namespace {

void read_on(Extent /*extent*/, const volatile char* bytes) { EXPECT_EQ(char{bytes[0]}, 0); }

void check_again(Extent extent, const volatile char* /*bytes*/) {
  EXPECT_FALSE(read_sealed([&] { return extent.read(), Status(); }).ok());
}

using Hole = testing::TestWithParam<void (*)(Extent, const volatile char*)>;
INSTANTIATE_TEST_SUITE_P(EachWayToHitIt, Hole, testing::Values(read_on, check_again));

// The page of zeros that takes the hole's place raises no signal for the next reader.
TEST_P(Hole, AReaderLearnsOfOneThatAnotherThreadHasHit) {
  std::string path = testing::TempDir() + "roarkv-XXXXXX";
  const std::unique_ptr<Folder> folder = open_folder(mkdtemp(path.data())).value();
  sealed::Store store(*folder);
  sealed::Writer writer(store, sealed::Kind::kBitmaps);
  const auto seal = [&] {
    SealedBytes extent(writer.append(std::string(8192, 'x')).value());
    EXPECT_EQ(writer.finish().message(), "");
    return extent;
  };
  const SealedBytes cut = seal();
  const SealedBytes sound = seal();

  const SealedReads reads(SealedReads::Wait::kForDisk);
  const volatile char* const bytes = cut->read();
  std::filesystem::resize_file(path + "/" + sealed::Store::file_of(*cut).name(), 0);
  std::thread([&] {
    sound->read();
    std::thread([&] { GetParam()(*cut, bytes); }).join();
    EXPECT_FALSE(SealedReads::take_hole());
  }).join();
  EXPECT_EQ(char{bytes[1]}, 0);
  EXPECT_TRUE(SealedReads::take_hole());
  EXPECT_FALSE(SealedReads::take_hole());
  std::filesystem::remove_all(path);
}

}  // namespace
}  // namespace roarkv
