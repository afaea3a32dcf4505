/* A stand-in for libnvidia-ml.so.1. STANDIN_MODE picks a behaviour, STANDIN_GPUS the number of
 * devices, and STANDIN_USERS lists "device:pid:MiB" for the compute processes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef unsigned u32;
typedef unsigned long long u64;
enum { NOT_SUPPORTED = 3, NO_PERMISSION = 4, NOT_FOUND = 6, TOO_SMALL = 7, LOST = 15, MIG = 100 };
#define MIB (1ULL << 20)
#define TOTAL (16384 * MIB)
#define RESERVED (256 * MIB)

static int polls;
static const char *env(const char *name, const char *otherwise) { return getenv(name) ? getenv(name) : otherwise; }
static int mode(const char *name) { return !strcmp(env("STANDIN_MODE", ""), name); }
static int number(void *handle) { return (int)(long)handle - 1; }

static u32 users(void *handle, u32 *pids, u64 *sizes) {
    u32 count = 0, device, pid, mib;
    int length;
    for (const char *at = env("STANDIN_USERS", ""); sscanf(at, "%u:%u:%u%n", &device, &pid, &mib, &length) == 3; at += length) {
        char folder[32];
        sprintf(folder, "/proc/%u/cwd", pid);
        int exited = mode("follow-processes") && readlink(folder, folder, 1) < 0;
        if ((int)device == number(handle) % MIG && !exited) pids[count] = pid, sizes[count++] = mib * MIB;
    }
    return count;
}

static u64 used(void *handle) {
    u32 pids[64];
    u64 sizes[64], sum = atoll(env("STANDIN_UNLISTED_MIB", "0")) * MIB;
    for (u32 i = users(handle, pids, sizes); i--;) sum += sizes[i];
    return sum;
}

int nvmlInitWithFlags(u32 flags) {
    if (getenv("STANDIN_MARK")) fclose(fopen(getenv("STANDIN_MARK"), "w"));
    if (mode("crash")) abort();
    return atoi(env("STANDIN_INIT_ERROR", "0"));
}
int nvmlShutdown(void) { return 0; }
int nvmlSystemGetDriverVersion(char *text, u32 size) { return strcpy(text, "580.1"), 0; }
int nvmlDeviceGetCount_v2(u32 *count) { return polls++, *count = atoi(env("STANDIN_GPUS", "2")), 0; }
int nvmlDeviceGetHandleByIndex_v2(u32 index, void **handle) {
    if (index == 1 && polls > 1 && mode("lost")) return LOST;
    return *handle = (void *)(long)(index + 1), 0;
}
int nvmlDeviceGetName(void *handle, char *text, u32 size) { return strcpy(text, mode("unified") ? "NVIDIA GB10" : "Stand-in 16GB"), 0; }
int nvmlDeviceGetUUID(void *handle, char *text, u32 size) {
    return sprintf(text, "%s-00000000-1111-2222-3333-%012d", number(handle) < MIG ? "GPU" : "MIG", number(handle)), 0;
}

static int memory_error(void) {
    while (polls > 1 && mode("hang")) sleep(1000);
    return mode("unified") ? NOT_SUPPORTED : mode("denied") ? NO_PERMISSION : 0;
}
int nvmlDeviceGetMemoryInfo(void *handle, u64 *out) {
    out[0] = TOTAL, out[2] = used(handle) + RESERVED, out[1] = out[0] - out[2];
    return memory_error();
}

static int list(void *handle, u32 *count, char *out) {
    u32 pids[64], room = *count, stride = mode("wrong-stride") ? 32 : 24;
    u64 sizes[64];
    if (mode("denied") || (mode("mig") && number(handle) < MIG)) return NO_PERMISSION;
    if ((*count = users(handle, pids, sizes)) > room) return TOO_SMALL;
    for (u32 i = 0; i < *count; i++, out += stride) {
        memset(out, 0, stride);
        *(u32 *)out = pids[i];
        *(u64 *)(out + 8) = mode("no-sizes") ? ~0ULL : sizes[i];
        *(u32 *)(out + 16) = *(u32 *)(out + 20) = mode("mig") ? 5 : ~0U;
    }
    return 0;
}
static int graphics(void *handle, u32 *count, char *out) { return mode("graphics") ? list(handle, count, out) : (*count = 0); }
int nvmlDeviceGetComputeRunningProcesses_v2(void *handle, u32 *count, char *out) { return list(handle, count, out); }
int nvmlDeviceGetGraphicsRunningProcesses_v2(void *handle, u32 *count, char *out) { return graphics(handle, count, out); }

#ifndef OLD_DRIVER
int nvmlDeviceGetComputeRunningProcesses_v3(void *handle, u32 *count, char *out) { return list(handle, count, out); }
int nvmlDeviceGetGraphicsRunningProcesses_v3(void *handle, u32 *count, char *out) { return graphics(handle, count, out); }
int nvmlDeviceGetMPSComputeRunningProcesses_v3(void *handle, u32 *count, char *out) { return graphics(handle, count, out); }
int nvmlDeviceGetMemoryInfo_v2(void *handle, u64 *out) {
    out[1] = number(handle) < MIG ? TOTAL : TOTAL / 4, out[2] = RESERVED, out[4] = used(handle), out[3] = out[1] - out[2] - out[4];
    return memory_error();
}
int nvmlDeviceGetPciInfo_v3(void *handle, char *out) { return sprintf(out + 36, "00000000:%02X:00.0", 10 + number(handle)), 0; }
int nvmlDeviceGetUtilizationRates(void *handle, u32 *out) { return out[0] = 55, out[1] = 5, 0; }
int nvmlDeviceGetTemperature(void *handle, int sensor, u32 *out) { return *out = 61, 0; }
int nvmlDeviceGetPowerUsage(void *handle, u32 *out) { return *out = 180000, 0; }
int nvmlDeviceGetTotalEccErrors(void *handle, int uncorrected, int counter, u64 *out) { return *out = uncorrected ? mode("ailing") : 4, 0; }
int nvmlDeviceGetCurrentClocksEventReasons(void *handle, u64 *out) { return *out = mode("ailing") ? 0x41 : 1, 0; }
int nvmlDeviceGetMigMode(void *handle, u32 *current, u32 *pending) { return *current = *pending = 1, mode("mig") ? 0 : NOT_SUPPORTED; }
int nvmlDeviceGetMaxMigDeviceCount(void *handle, u32 *count) { return *count = 7, 0; }
int nvmlDeviceGetMigDeviceHandleByIndex(char *handle, u32 index, void **out) { return *out = handle + MIG, index == 2 ? 0 : NOT_FOUND; }
int nvmlDeviceGetGpuInstanceId(void *handle, u32 *id) { return *id = 5, 0; }
#endif
