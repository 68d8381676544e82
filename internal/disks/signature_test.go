package disks

import (
	"encoding/binary"
	"reflect"
	"testing"
)

func memberHead(name string, slot uint32) *[headSize]byte {
	var head [headSize]byte
	block, order := head[4096:], binary.LittleEndian
	copy(block, "\xfc\x4e\x2b\xa9")
	copy(block[16:], "0123456789abcdef")
	copy(block[32:64], name)
	order.PutUint32(block[72:], 10)
	order.PutUint32(block[92:], 4)
	order.PutUint64(block[128:], 264192)
	order.PutUint32(block[160:], slot)
	copy(block[256:], "\x03\x00\x02\x00")
	return &head
}

func TestParseMember(t *testing.T) {
	ours := &member{array: "30313233343536373839616263646566", level: 10, disks: 4, role: 2, dataOffset: 135266304}
	for name, want := range map[string]*member{
		"kubernetes": ours, "any:kubernetes": ours, "ip-10-0-0-1.ec2:kubernetes": ours,
		"kubernetes:data": nil, "host:kubernetes2": nil, "": nil,
	} {
		if got := parseMember(memberHead(name, 1)); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, want %+v", name, got, want)
		}
	}
}

func TestParseBlkid(t *testing.T) {
	got := parseBlkid("DEVNAME=/dev/a\nMINIMUM_IO_SIZE=512\n\nDEVNAME=/dev/b\nLABEL=a=b\nTYPE=xfs\n")
	want := map[string]map[string]string{"/dev/a": {"MINIMUM_IO_SIZE": "512"}, "/dev/b": {"LABEL": "a=b", "TYPE": "xfs"}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func FuzzSignatures(f *testing.F) {
	f.Add(memberHead("kubernetes", 1)[4096:4400])
	f.Add(memberHead("kubernetes", 1<<32-1)[4096:4400])
	f.Fuzz(func(t *testing.T, data []byte) {
		var head [headSize]byte
		copy(head[4096:], data)
		if m := parseMember(&head); m != nil && len(m.array) != 32 {
			t.Errorf("array %q", m.array)
		}
		parseBlkid(string(data))
	})
}
