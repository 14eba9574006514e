#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/roaring/op.h"

// The inner loops, compiled for each vector instruction set and chosen at run time. No pointer
// needs to be aligned.
namespace roarkv::kernels {

// --- Bits. A `size` is in bytes, and a multiple of kBlock for all but count_bits.

constexpr size_t kBlock = 256;

uint64_t count_bits(const void* bits, size_t size);
uint64_t count_common_bits(const void* a, const void* b, size_t size);

// Combines the sources from left to right in one pass, and returns the result's set bits.
// `out` may be one of them.
uint64_t fold(Op op, std::span<const void* const> sources, void* out, size_t size);

// Reverses each byte, which turns Redis's bit order into ours and back. Returns the set bits.
uint64_t reverse_bits(const void* bits, void* out, size_t size);

// --- Chunks. `words` are 65,536 bits, and a List is strictly ascending. Each function that writes
// a list returns its size, and may scribble on kSlack items past its end.

using List = std::span<const uint16_t>;
constexpr size_t kSlack = 64;

// An edge is a position whose bit differs from the one before it.
size_t count_edges(const uint64_t* words);
size_t list_edges(const uint64_t* words, uint16_t* out);

// Lists the bits that are set from `begin` up to `end`, which are multiples of kListedTogether.
constexpr size_t kListedTogether = 4096;
size_t list_bits(const uint64_t* words, size_t begin, size_t end, uint16_t* out);

// Adds `added` to `bits`, each bit apart and in place. Writes the carries to `carry`, which may be
// `added`, and returns their count.
size_t add_bits(uint64_t* bits, const uint64_t* added, uint64_t* carry);

// Slices hold a number for each of 65,536 positions, as words for each bit from the lowest up.
// This adds 1 for each source that has the position. There must be at least three slices, and
// enough for the sums.
void add_to_slices(std::span<const uint64_t* const, 8> sources, std::span<uint64_t* const> slices);

// How many of the positions in `among` have each number.
std::array<uint32_t, 8> count_numbers(const uint64_t* among,
                                      std::span<const uint64_t* const, 3> slices);

// Writes 65,536 bytes. Bit k of each is the bit that the k-th of up to eight sources has there.
void gather_bits(std::span<const uint64_t* const> sources, uint8_t* out);

size_t count_runs(List values);
size_t count_within_edges(List edges);
size_t edges_to_values(List edges, uint16_t* out);

// Writes each run's start and its length less one, as 16 bits each. Returns the bytes, exactly.
size_t edges_to_runs(List edges, char* out);

size_t merge_values(Op op, List a, List b, uint16_t* out);

constexpr size_t kMostMergedEdges = 4096;  // In both lists together.
size_t merge_edges(Op op, List a, List b, uint16_t* out);

// Keep the values that are members (or, if `wanted` is false, are not).
size_t filter_by_edges(List values, List edges, bool wanted, uint16_t* out);
size_t filter_by_words(List values, const uint64_t* words, bool wanted, uint16_t* out);

// Set, or flip, the bits that a list stands for.
void scatter_values(List values, bool flip, uint64_t* words);
void scatter_edges(List edges, bool flip, uint64_t* words);

// The same for each of many lists, but quicker. The first uses `arrays` up.
void scatter_arrays(std::span<List> arrays, bool flip, uint64_t* words);
void scatter_runs(std::span<const List> lists, bool flip, uint64_t* words);

}  // namespace roarkv::kernels
