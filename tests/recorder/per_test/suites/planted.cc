#include <gtest/gtest.h>
#include <unistd.h>

#include <vector>

static int hold(size_t mib) {
    std::vector<char> memory(mib << 20, 1);
    usleep(150000);
    return memory[7];
}

TEST(Planted, Large) { EXPECT_EQ(hold(300), 1); }
TEST(Planted, Small) { EXPECT_EQ(hold(40), 1); }
TEST(Planted, Fails) { EXPECT_EQ(hold(80), 2); }
TEST(Planted, Instant) { EXPECT_TRUE(true); }
