#include <filesystem>
#include <fstream>

#include <gtest/gtest.h>

#include "tests/fuzz/targets.h"

namespace roarkv {
namespace {

TEST(Corpus, BreaksNoInvariant) {
  for (const FuzzTarget& target : fuzz_targets()) {
    int inputs = 0;
    for (const auto& entry :
         std::filesystem::directory_iterator(std::filesystem::path(CORPUS) / target.name)) {
      std::ifstream file(entry.path(), std::ios::binary);
      target.run(std::string(std::istreambuf_iterator(file), {}));
      ++inputs;
    }
    EXPECT_GT(inputs, 0) << target.name;
  }
}

}  // namespace
}  // namespace roarkv
