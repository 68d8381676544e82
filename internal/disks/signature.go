package disks

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strings"
)

// headSize covers the XFS superblock, and md's of version 1.2 with its table of roles.
const headSize = 8192

// parseBlkid reads blkid's export format into each device's values.
func parseBlkid(output string) map[string]map[string]string {
	devices := map[string]map[string]string{}
	values := map[string]string{}
	for line := range strings.SplitSeq(output, "\n") {
		if key, value, _ := strings.Cut(line, "="); key == "DEVNAME" {
			values = map[string]string{}
			devices[value] = values
		} else if key != "" {
			values[key] = value
		}
	}
	return devices
}

// xfsUnfinished reads sb_inprogress, which mkfs sets first and clears last.
func xfsUnfinished(head *[headSize]byte) bool {
	return string(head[:4]) == "XFSB" && head[126] != 0
}

// parseMember reads struct mdp_superblock_1 of the kernel's md_p.h. It returns nil unless the array
// has our name, under any host's.
func parseMember(head *[headSize]byte) *member {
	const magic, sector, rolesAt = 0xa92b4efc, 512, 256
	block, order := head[4096:], binary.LittleEndian
	name, _, _ := bytes.Cut(block[32:64], []byte{0})
	slot := int64(order.Uint32(block[160:]))
	if order.Uint32(block) != magic || string(name[bytes.IndexByte(name, ':')+1:]) != arrayName || rolesAt+2*slot+2 > int64(len(block)) {
		return nil
	}
	return &member{
		array:      hex.EncodeToString(block[16:32]),
		level:      int(order.Uint32(block[72:])),
		disks:      int(order.Uint32(block[92:])),
		role:       int(order.Uint16(block[rolesAt+2*slot:])),
		dataOffset: order.Uint64(block[128:]) * sector,
	}
}
