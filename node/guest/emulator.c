/* Finding QEMU, and whether it may use KVM, as the node starts. */
#include "node/guest/emulator.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "node/programs.h"

#if defined(__x86_64__)
#include <cpuid.h>

#define FEATURES_LEAF 1
#define HAS_VMX (1U << 5)
#define EXTENDED_FEATURES_LEAF 0x80000001
#define HAS_SVM (1U << 2)

static bool has_feature(unsigned leaf, unsigned bit) {
    unsigned unused;
    unsigned features = 0;
    return __get_cpuid(leaf, &unused, &unused, &features, &unused) && (features & bit);
}

/* A KVM that does without it, as PVM does, is for kernels that were built for that. */
static bool has_hardware_support(void) {
    return has_feature(FEATURES_LEAF, HAS_VMX) || has_feature(EXTENDED_FEATURES_LEAF, HAS_SVM);
}
#else
static bool has_hardware_support(void) {
    return true;
}
#endif

#if defined(__x86_64__) || defined(__aarch64__)
#define CAN_RUN_GUESTS true
#else
#define CAN_RUN_GUESTS false
#endif

static char *find_program(void) {
    char *name = program_on_path("qemu-system-" GUEST_ARCHITECTURE);
    char *real = name ? realpath(name, NULL) : NULL;
    free(name);
    return real;
}

/* The file may be there where no machine can be made. Returns 0 or an errno. */
static int try_kvm(void) {
    int kvm = open(KVM_DEVICE, O_RDWR | O_CLOEXEC);
    if (kvm < 0) {
        return errno;
    }
    errno = ENOTSUP;
    int machine =
        ioctl(kvm, KVM_GET_API_VERSION, 0) == KVM_API_VERSION ? ioctl(kvm, KVM_CREATE_VM, 0) : -1;
    int error = machine < 0 ? errno : 0;
    if (machine >= 0) {
        close(machine);
    }
    close(kvm);
    return error;
}

static bool may_use_kvm(const node_options *options) {
    if (options->refuses_kvm) {
        log_info("running guests by software emulation: the kvm setting says so");
        return false;
    }
    if (!has_hardware_support()) {
        log_info("running guests by software emulation: the processor offers no VT-x or AMD-V");
        return false;
    }
    int error = try_kvm();
    if (error) {
        log_info("running guests by software emulation: " KVM_DEVICE ": %s", strerror(error));
    } else {
        log_info("running guests with KVM");
    }
    return error == 0;
}

emulator *emulator_find(const node_options *options) {
    char *program = CAN_RUN_GUESTS && !options->is_temporary ? find_program() : NULL;
    if (!program) {
        return NULL;
    }
    emulator *emulator = allocate(1, sizeof *emulator);
    *emulator = (struct emulator){program, HYDRA__V1__EMULATOR__INIT, &emulator->description};
    emulator->description.architecture = GUEST_ARCHITECTURE;
    emulator->description.has_kvm = may_use_kvm(options);
    return emulator;
}

void emulator_destroy(emulator *emulator) {
    if (emulator) {
        free(emulator->program);
        free(emulator);
    }
}
