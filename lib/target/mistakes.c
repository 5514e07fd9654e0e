#include "target/mistakes.h"

#include "arch/arch.h"
#include "elf/elf_file.h"
#include "sidecar/sidecar.h"

#define TAKE_ONE "take a core with `snapcore PID`"
#define MAGIC(text) text, sizeof(text) - 1

enum { INSPECTED_SIZE = 512, MACHINE_OFFSET = offsetof(Elf32_Ehdr, e_machine) };

static const struct {
    const char *magic;
    size_t size;
    bool anywhere;
    const char *advice;
} KINDS[] = {
    {MAGIC(SIDECAR_MANIFEST), false,
     "is a sidecar, not a core; name the core, and its sidecar is found beside it"},
    {MAGIC("JAVA PROFILE "), false,
     "is a Java heap dump, not a core; open it in a heap analyser, or " TAKE_ONE},
    {MAGIC("FLR\0"), false, "is a Flight Recorder file, not a core; read it with `jfr print`"},
    {MAGIC("ProblemType: "), false,
     "is an apport report; run `apport-unpack REPORT DIR`, then name DIR/CoreDump"},
    {MAGIC("PK\3\4"), false, "is a zip or jar file; if it holds a core, unzip it and name that"},
    {MAGIC("BZh"), false, "is compressed with bzip2; run `bzcat FILE | corestack -`"},
    {MAGIC("7z\xbc\xaf"), false, "is a 7-Zip archive; unpack it and name the core"},
    {MAGIC("\xff\xfe"), false,
     "is UTF-16 text; if Windows PowerShell's > wrote it, that ruined it: capture again from cmd"},
    {MAGIC("MDMP"), false, "is a minidump, not a Linux core; open it in a minidump debugger"},
    {MAGIC("\xcf\xfa\xed\xfe"), false, "is a macOS file, not a Linux core; open it in lldb"},
    {MAGIC("KDUMP"), false, "is a dump of the kernel, not of a process; open it in `crash`"},
    {MAGIC("the Java Runtime Environment"), true,
     "is a JVM's hs_err log, not a core; its \"Core dump\" line says where the core went"},
    {MAGIC("Full thread dump"), true,
     "is a thread dump, not a core; read it as it is, or " TAKE_ONE},
};

static const char *cpu_name(uint64_t machine)
{
    static const struct {
        uint16_t machine;
        const char *name;
    } cpus[] = {{EM_ARM, "32-bit Arm"}, {EM_PPC, "PowerPC"},
                {EM_PPC64, "ppc64"},    {EM_S390, "s390"},
                {EM_MIPS, "MIPS"},      {EM_RISCV, "RISC-V"},
                {EM_SPARC, "SPARC"},    {EM_SPARC32PLUS, "SPARC"},
                {EM_SPARCV9, "SPARC"},  {EM_IA_64, "Itanium"},
                {EM_68K, "m68k"},       {EM_SH, "SuperH"},
                {EM_PARISC, "PA-RISC"}, {EM_ALPHA, "Alpha"},
                {EM_CSKY, "C-SKY"},     {258, "LoongArch"},
                {EM_X86_64, "x32"},     {EM_AARCH64, "big-endian or ILP32 aarch64"}};
    for (size_t i = 0; i < ARRAY_SIZE(cpus); i++)
        if (cpus[i].machine == machine)
            return cpus[i].name;
    return "an unknown CPU";
}

static uint16_t header_half(struct span start, size_t offset)
{
    const uint16_t value = (uint16_t)span_uint(start, offset, 2);
    return start.data[EI_DATA] == ELFDATA2MSB ? __builtin_bswap16(value) : value;
}

static bool check_elf(struct span start, struct error *why)
{
    if (start.size < sizeof(Elf64_Ehdr))
        return error_set(why, "is cut short within its ELF header; get a whole copy");
    const uint16_t type = header_half(start, EI_NIDENT),
                   machine = header_half(start, MACHINE_OFFSET);
    if (type != ET_CORE)
        return error_set(why, "is %s, not a core; name the core, and give this file with --exe",
                         type == ET_REL ? "an object file" : "an executable or a library");
    const uint8_t class = start.data[EI_CLASS], order = start.data[EI_DATA];
    if ((class != ELFCLASS32 && class != ELFCLASS64) ||
        (order != ELFDATA2LSB && order != ELFDATA2MSB))
        return error_set(why, "has a damaged ELF header; get another copy");
    return (order == ELFDATA2LSB && arch_find(machine, class)) ||
           error_set(why,
                     "is a core of %s (ELF machine %u), and only x86-64, aarch64 and i386 are "
                     "supported; try gdb-multiarch",
                     cpu_name(machine), machine);
}

bool is_supported_core(struct span start, struct error *why)
{
    start.size = MIN(start.size, INSPECTED_SIZE);
    if (!start.size)
        return error_set(why,
                         "is empty; check `ulimit -c` and the free space where it was written");
    if (start.size >= SELFMAG && memcmp(start.data, ELFMAG, SELFMAG) == 0)
        return check_elf(start, why);
    for (size_t i = 0; i < ARRAY_SIZE(KINDS); i++)
        if (memmem(start.data, KINDS[i].anywhere ? start.size : MIN(start.size, KINDS[i].size),
                   KINDS[i].magic, KINDS[i].size))
            return error_set(why, "%s", KINDS[i].advice);
    if (start.size > SELFMAG && !span_uint(start, 0, SELFMAG))
        return error_set(why, "has no ELF header, as when gcore runs out of disk; " TAKE_ONE);
    return error_set(why, "is %snot a core; " TAKE_ONE,
                     memchr(start.data, 0, start.size) ? "" : "text, ");
}
