package reserve

import (
	"fmt"
	"testing"
)

func TestQuantity(t *testing.T) {
	for text, want := range map[string]string{
		"1.5Ki": "1536 true", "250m": "0.25 true", "1e3": "1000 true", "1Ei": "1.152921504606847e+18 true",
		"": "0 false", "1MB": "0 false", "1 Gi": "0 false", "1e-999999999": "0 false",
	} {
		if got := fmt.Sprint(Quantity(text)); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestCPUSet(t *testing.T) {
	for text, want := range map[string]string{
		"0": "1 0 true", "0-3,8": "5 8 true", "2-5,0-3,3": "6 5 true", "8191": "1 8191 true",
		"": "0 0 false", "0,": "0 0 false", "-1": "0 0 false", "3-1": "0 0 false", "0--1": "0 0 false", "0, 1": "0 0 false", "0-99999999": "0 0 false",
	} {
		if got := fmt.Sprint(CPUSet(text)); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func FuzzCPUSet(f *testing.F) {
	f.Add("0-3,8")
	f.Fuzz(func(t *testing.T, text string) {
		if count, highest, ok := CPUSet(text); ok && (count < 1 || count > highest+1) {
			t.Errorf("%q: %d CPUs up to %d", text, count, highest)
		}
	})
}
