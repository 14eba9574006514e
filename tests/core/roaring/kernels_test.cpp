#include "core/roaring/kernels.h"

#include <algorithm>
#include <iostream>
#include <string>

#include "tests/core/roaring/model.h"

// Each kernel against a plain loop. Every buffer has its exact size, so that AddressSanitizer sees
// a read past a list, or a write past kSlack.
namespace roarkv::kernels {
namespace {

using Items = std::vector<uint16_t>;
using Words = std::vector<uint64_t>;

constexpr Op kOps[] = {Op::kAnd, Op::kOr, Op::kXor, Op::kAndNot, Op::kNotAnd};

// Its size is often near a multiple of a vector's, and it often starts at 0 or ends at 65535.
Items random_list(Random& random) {
  constexpr size_t kSizes[] = {1, 15, 31, 63, 127, 255, 700, 2040};
  const size_t size = kSizes[random.below(std::size(kSizes))] + random.below(4);
  const size_t widest_gap = std::min<size_t>(kChunkIds / size, size_t{2} << random.below(12));
  const bool from_top = random.one_in(2);
  Items items(size);
  size_t next = random.below(2);
  for (uint16_t& item : items) {
    item = from_top ? UINT16_MAX - next : next;
    next += 1 + random.below(widest_gap);
  }
  if (from_top) std::ranges::reverse(items);
  return items;
}

Items written(size_t most, const auto& write) {
  Items out(most + kSlack);
  out.resize(write(out.data()));
  return out;
}

Items those_of(Items values, const auto& is_kept) {
  std::erase_if(values, [&](uint16_t value) { return !is_kept(value); });
  return values;
}

Items union_of(const Items& a, const Items& b) {
  Items all;
  std::ranges::set_union(a, b, std::back_inserter(all));
  return all;
}

bool is_listed(const Items& values, uint16_t id) { return std::ranges::binary_search(values, id); }

bool is_in_run(const Items& edges, int id) {
  return (std::ranges::upper_bound(edges, id) - edges.begin()) % 2 != 0;
}

Items members_of(const Items& edges) {
  Items members;
  for (size_t at = 0; at < edges.size(); at += 2) {
    const size_t end = at + 1 < edges.size() ? edges[at + 1] : kChunkIds;
    for (size_t id = edges[at]; id < end; ++id) members.push_back(id);
  }
  return members;
}

void mark(const Items& values, bool flip, Words& words) {
  for (const uint16_t value : values) {
    const uint64_t bit = uint64_t{1} << value % 64;
    words[value / 64] = flip ? words[value / 64] ^ bit : words[value / 64] | bit;
  }
}

Words words_of(const Items& values) {
  Words words(kChunkWords);
  mark(values, false, words);
  return words;
}

TEST(InstructionSets, IncludeTheBestThatTheProcessorHas) {
  const auto names = [](int64_t targets) {
    std::string text;
    for (; targets != 0; targets &= targets - 1)
      text += std::string(" ") + hwy::TargetName(targets & -targets);
    return text.empty() ? " none" : text;
  };
  const int64_t tested = hwy::SupportedTargets() & HWY_TARGETS;
  std::cout << "The kernels are tested on:" << names(tested)
            << ". This processor lacks:" << names(HWY_TARGETS & ~tested) << ".\n";
#if HWY_ARCH_X86_64
  EXPECT_EQ((tested & HWY_AVX2) != 0, __builtin_cpu_supports("avx2") != 0);
  EXPECT_EQ((tested & HWY_AVX3) != 0, __builtin_cpu_supports("avx512bw") != 0);
  EXPECT_EQ((tested & HWY_AVX3_DL) != 0, __builtin_cpu_supports("avx512vbmi2") != 0);
#else
  EXPECT_NE(tested & HWY_NEON, 0);
#endif
}

using KernelTest = OnEachTarget;
ROARKV_ON_EACH_TARGET(KernelTest);

TEST_P(KernelTest, MergesValuesAndEdges) {
  Random random(GetParam());
  for (int round = 0; round < 120; ++round) {
    const Items a = random_list(random);
    const Items b = random.one_in(10) ? a : random_list(random);
    const Items all = union_of(a, b);
    for (const Op op : kOps) {
      SCOPED_TRACE(testing::Message() << "round " << round << ", op " << static_cast<int>(op));
      const Items values =
          those_of(all, [&](uint16_t id) { return holds(op, is_listed(a, id), is_listed(b, id)); });
      ASSERT_EQ(written(values.size(), [&](uint16_t* out) { return merge_values(op, a, b, out); }),
                values);
      const auto has = [&](int id) { return holds(op, is_in_run(a, id), is_in_run(b, id)); };
      const Items edges = those_of(all, [&](int id) { return has(id) != has(id - 1); });
      ASSERT_EQ(written(edges.size(), [&](uint16_t* out) { return merge_edges(op, a, b, out); }),
                edges);
    }
  }
}

TEST_P(KernelTest, FiltersValuesByEdgesAndByWords) {
  Random random(GetParam());
  for (int round = 0; round < 100; ++round) {
    const Items values = random_list(random);
    const Items edges = random_list(random);
    Words words(kChunkWords);
    for (uint64_t& word : words) word = random.next();
    for (const bool wanted : {false, true}) {
      Items kept = those_of(values, [&](uint16_t id) { return is_in_run(edges, id) == wanted; });
      ASSERT_EQ(written(kept.size(),
                        [&](uint16_t* out) { return filter_by_edges(values, edges, wanted, out); }),
                kept);
      kept =
          those_of(values, [&](uint16_t id) { return (words[id / 64] >> id % 64 & 1) == wanted; });
      ASSERT_EQ(written(kept.size(),
                        [&](uint16_t* out) {
                          return filter_by_words(values, words.data(), wanted, out);
                        }),
                kept);
    }
  }
}

TEST_P(KernelTest, FiltersValuesWhereverTheyCrossToOtherWords) {
  const Words all(kChunkWords, UINT64_MAX);
  for (uint16_t first = 900; first < 964; ++first) {
    const Items values = members_of({first, 1300});
    ASSERT_EQ(
        written(values.size(),
                [&](uint16_t* out) { return filter_by_words(values, all.data(), true, out); }),
        values);
  }
}

TEST_P(KernelTest, CountsAndConvertsLists) {
  Random random(GetParam());
  for (int round = 0; round < 25; ++round) {
    const Items list = random_list(random);
    ASSERT_EQ(count_runs(list), those_of(list, [&](uint16_t id) {
                                  return id == 0 || !is_listed(list, id - 1);
                                }).size());

    const Items members = members_of(list);
    const Words words = words_of(members);
    ASSERT_EQ(count_within_edges(list), members.size());
    ASSERT_EQ(written(members.size(), [&](uint16_t* out) { return edges_to_values(list, out); }),
              members);
    ASSERT_EQ(written(members.size(),
                      [&](uint16_t* out) { return list_bits(words.data(), 0, kChunkIds, out); }),
              members);
    ASSERT_EQ(count_edges(words.data()), list.size());
    ASSERT_EQ(written(list.size(), [&](uint16_t* out) { return list_edges(words.data(), out); }),
              list);

    Items runs = list;
    if (runs.size() % 2 != 0) runs.push_back(0);  // 65536, in 16 bits.
    for (size_t at = 0; at < runs.size(); at += 2) runs[at + 1] -= runs[at] + 1;
    Items out(runs.size());
    ASSERT_EQ(edges_to_runs(list, reinterpret_cast<char*>(out.data())), 2 * runs.size());
    ASSERT_EQ(out, runs);
  }
}

TEST_P(KernelTest, ScattersManyArrays) {
  Random random(GetParam());
  // The last are enough values for every instruction set to go through a byte for each id.
  for (const size_t count : {0, 1, 2, 5, 30, 64, 150}) {
    std::vector<Items> arrays(count);
    for (Items& array : arrays) array = random_list(random);
    for (const bool flip : {false, true}) {
      Words expected = words_of(random_list(random));
      Words words = expected;
      for (const Items& array : arrays) mark(array, flip, expected);
      std::vector<List> lists(arrays.begin(), arrays.end());
      scatter_arrays(lists, flip, words.data());
      ASSERT_EQ(words, expected);
    }
  }
}

TEST_P(KernelTest, ScattersRunsOfEveryLengthUpToTheLastId) {
  for (const bool flip : {false, true}) {
    for (uint16_t length = 1; length < 70; ++length) {
      // Runs start at each bit of a byte, and the last comes ever nearer to the end of the words.
      Items edges;
      for (int end = UINT16_MAX - length % 9; edges.size() < 80; end -= length + 1 + length % 2)
        edges.insert(edges.begin(),
                     {static_cast<uint16_t>(end - length), static_cast<uint16_t>(end)});
      const Words expected = words_of(members_of(edges));
      Words alone(kChunkWords);
      Words batched(kChunkWords);
      scatter_edges(edges, flip, alone.data());
      scatter_runs(std::vector<List>{edges}, flip, batched.data());
      ASSERT_EQ(alone, expected);
      ASSERT_EQ(batched, expected);
    }
  }
}

TEST_P(KernelTest, ScattersManyListsOfRuns) {
  Random random(GetParam());
  for (const size_t count : {0, 1, 2, 3, 20}) {
    std::vector<Items> lists(count);
    for (Items& edges : lists) edges = random_list(random);
    for (const bool flip : {false, true}) {
      Words expected = words_of(random_list(random));
      Words words = expected;
      for (const Items& edges : lists) mark(members_of(edges), flip, expected);
      scatter_runs(std::vector<List>(lists.begin(), lists.end()), flip, words.data());
      ASSERT_EQ(words, expected);
    }
  }
}

TEST(ChunkView, FindsEachMemberOfAListAndNoNeighbour) {
  Random random(1);
  for (int round = 0; round < 150; ++round) {
    const Items list = random_list(random);
    const auto array = ChunkView::of_list(Form::kArray, list.data(), list.size());
    const auto runs = ChunkView::of_list(Form::kRuns, list.data(), list.size());
    for (const uint16_t item : list) {
      for (const uint16_t low :
           {item, static_cast<uint16_t>(item - 1), static_cast<uint16_t>(item + 1)}) {
        ASSERT_EQ(array.contains(low), is_listed(list, low));
        ASSERT_EQ(runs.contains(low), is_in_run(list, low));
      }
    }
  }
}

}  // namespace
}  // namespace roarkv::kernels
