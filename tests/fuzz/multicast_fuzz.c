/*
 * Multicast packets: what is sealed opens to the same, and no other bytes open at all. Reports of
 * any kind never lead the pace to a packet that cannot be sealed.
 *
 * The input is two bytes for the archive's size, and then steps of a choice and its arguments.
 */
#include "cluster/multicast/pace.h"
#include "tests/fuzz/fuzz.h"

#define MEMBER_COUNT 3
#define SIZE_STEP_BYTES 7
#define PATIENCE_MS 1000
#define MOST_BLOCKS_IN_A_STEP 4

enum step {
    REPORT_TRULY,
    REPORT_ANYTHING,
    SEND,
    ELAPSE,
    DAMAGE,
    INVENT,
    STEP_COUNT,
};

typedef struct rig {
    packet_coder sealer;
    packet_coder opener;
    pace pace;
    pace_member members[MEMBER_COUNT];
    uint8_t packet[PACKET_MAX_BYTES]; /* the last one */
    size_t packet_bytes;
} rig;

void fuzz_make_seeds(void) {
    fuzz_add_seed(BYTES("\x09\x01"), BYTES("\0\0\0\1\0\2\2\2\4\0\x20\1\3\xff\1\0\1\1\1\0\0\2"));
    fuzz_add_seed(BYTES("\0\0"), BYTES("\5\0\1\0\0\xff\xff\xff\xff\0\0\0\0\0\0\0\0"
                                       "0123456789abcdef"));
}

static uint16_t choose_pair(slice *input) {
    uint8_t high = fuzz_choose(input);
    return (uint16_t)(high << 8 | fuzz_choose(input));
}

static void pass_through(rig *rig, packet_header header) {
    uint8_t data[BLOCK_BYTES];
    memset(data, (int)header.sequence, sizeof data);
    rig->packet_bytes = packet_seal(&rig->sealer, &header, data, rig->packet);
    require(rig->packet_bytes > 0);

    packet_header found;
    uint8_t opened[BLOCK_BYTES];
    require(packet_open(&rig->opener, rig->packet, rig->packet_bytes, &found, opened));
    require(found.round == header.round && found.block == header.block &&
            found.sequence == header.sequence);
    size_t size_bytes = block_size_bytes(rig->opener.archive_bytes, header.block);
    require_same((slice){data, size_bytes}, (slice){opened, size_bytes});
}

static void require_refused(packet_coder *coder, slice bytes) {
    packet_header header;
    uint8_t data[BLOCK_BYTES];
    require(!packet_open(coder, bytes.data, bytes.size, &header, data));
}

static void damage(rig *rig, slice *input) {
    uint8_t copy[PACKET_MAX_BYTES];
    memcpy(copy, rig->packet, sizeof copy);
    size_t place = choose_pair(input) % rig->packet_bytes;
    uint8_t change = fuzz_choose(input);
    copy[place] ^= change;
    require_refused(&rig->opener, (slice){copy, change ? rig->packet_bytes : place});
}

/* Under another key, since the fuzzer can learn a true packet from the comparisons above. */
static void invent(const rig *rig, slice *input) {
    static const uint8_t other_key[PACKET_KEY_BYTES] = {2};
    packet_coder stranger;
    require(packet_coder_init(&stranger, other_key, rig->opener.archive_bytes));
    require_refused(&stranger, *input);
    packet_coder_free(&stranger);
    input->size = 0;
}

static void send_blocks(rig *rig) {
    uint64_t room = pace_room(&rig->pace);
    require(room <= LARGEST_WINDOW);
    uint32_t first = (uint32_t)(rig->pace.position % rig->pace.block_count);
    for (uint32_t i = 0; i < room && i < MOST_BLOCKS_IN_A_STEP; i++) {
        packet_header header = pace_next_block(&rig->pace);
        require(header.block == first + i);
        pass_through(rig, header);
    }
}

static void report_anything(rig *rig, slice *input) {
    pace_member *member = &CHOOSE_FROM(input, rig->members);
    uint64_t numbers[3];
    for (size_t i = 0; i < COUNT(numbers); i++) {
        numbers[i] = (uint64_t)(int64_t)(int8_t)fuzz_choose(input);
    }
    pace_report(&rig->pace, member, numbers[0], numbers[1], numbers[2]);
    require(member->next_sequence <= rig->pace.next_sequence);
}

static void elapse(rig *rig, slice *input) {
    pace_elapse(&rig->pace, fuzz_choose(input));
    pass_through(rig, pace_next_probe(&rig->pace));
    for (pace_member *each = rig->members; each < rig->members + MEMBER_COUNT; each++) {
        if (pace_judge(&rig->pace, each) != MEMBER_STAYS) {
            pace_remove(&rig->pace, each);
            pace_add(&rig->pace, each);
        }
    }
}

static void take_step(rig *rig, slice *input) {
    uint64_t sent_count = rig->pace.next_sequence;
    switch (fuzz_choose(input) % STEP_COUNT) {
    case REPORT_TRULY:
        pace_report(&rig->pace, &CHOOSE_FROM(input, rig->members), sent_count, sent_count,
                    LARGEST_WINDOW);
        break;
    case REPORT_ANYTHING:
        report_anything(rig, input);
        break;
    case SEND:
        send_blocks(rig);
        break;
    case ELAPSE:
        elapse(rig, input);
        break;
    case DAMAGE:
        damage(rig, input);
        break;
    default:
        invent(rig, input);
    }
}

void fuzz_one(slice input) {
    static const uint8_t key[PACKET_KEY_BYTES] = {1};
    int64_t archive_bytes = 1 + choose_pair(&input) * SIZE_STEP_BYTES;
    rig rig = {0};
    require(packet_coder_init(&rig.sealer, key, archive_bytes));
    require(packet_coder_init(&rig.opener, key, archive_bytes));
    pace_init(&rig.pace, blocks_in(archive_bytes), PATIENCE_MS);
    for (size_t i = 0; i < MEMBER_COUNT; i++) {
        pace_add(&rig.pace, &rig.members[i]);
    }
    pass_through(&rig, pace_next_probe(&rig.pace));
    while (input.size > 0) {
        take_step(&rig, &input);
    }
    packet_coder_free(&rig.sealer);
    packet_coder_free(&rig.opener);
}
