package node

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Version is a program's release. The zero value means that it is not installed.
type Version struct{ Major, Minor, Patch int }

var versionPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?`) })

// ParseVersion finds a version such as 1.34 or v1.34.3-eks in a text.
func ParseVersion(text string) (Version, error) {
	match := versionPattern().FindStringSubmatch(text)
	if match == nil {
		return Version{}, fmt.Errorf("%q holds no version such as 1.34", strings.TrimSpace(text))
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits)
		return n
	}
	return Version{number(match[1]), number(match[2]), number(match[3])}, nil
}

// AtLeast reports whether v is the release or a later one.
func (v Version) AtLeast(major, minor int) bool {
	return cmp.Or(v.Major-major, v.Minor-minor) >= 0
}

func (v Version) String() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }
