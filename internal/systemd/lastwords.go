package systemd

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeagent/nodeagent/internal/command"
)

// LastWords returns the line that best says why a unit's program ended.
func (m *Manager) LastWords(ctx context.Context, unit string) string {
	// A process that has ended speaks for itself, since what ended earlier ones may have been cured.
	// One that runs may be part of a crash loop, and has yet to say so.
	since, _ := m.StartedAt(ctx, unit)
	if status, _ := m.Status(ctx, unit); status.Active != "failed" && status.Sub != "auto-restart" {
		since = 0
	}
	// Without the sync, the last lines may still be in journald's socket.
	_, _ = command.Run(ctx, "journalctl", "--sync")
	log, _ := command.Run(ctx, "journalctl", "--boot", "--quiet", "--all", "--output=short-monotonic", "--lines=200", "_SYSTEMD_UNIT="+unit)
	if reason := fatalLine(messagesSince(log, since)); reason != "" {
		return reason
	}
	return "it logged nothing; see `systemctl status " + unit + "`"
}

func messagesSince(log string, since float64) (messages []string) {
	for _, entry := range regexp.MustCompile(`(?m)^\[ *([\d.]+)\] .*?: (.+)$`).FindAllStringSubmatch(log, -1) {
		if at, _ := strconv.ParseFloat(entry[1], 64); at >= since {
			messages = append(messages, entry[2])
		}
	}
	return messages
}

func fatalLine(lines []string) string {
	for _, marks := range [][]string{
		{`"command failed"`, `"Failed to start `, "panic: ", "level=fatal", "Error: ", "containerd: "},
		{" err=", "level=error"},
		{""},
	} {
		for _, line := range slices.Backward(lines) {
			for _, mark := range marks {
				if strings.Contains(line, mark) {
					return line
				}
			}
		}
	}
	return ""
}
