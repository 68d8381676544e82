package doctor

import (
	"context"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/progress"
	"github.com/nodeagent/nodeagent/internal/status"
)

func (e *exam) imds(ctx context.Context) Result {
	ctx, cancel := e.briefly(ctx)
	defer cancel()
	metadata, err := e.Metadata()
	if err != nil {
		return result(Failed, "%v", err).cure("run this on the node")
	}
	if e.instance, err = metadata.Instance(ctx); err != nil {
		return result(Failed, "%v", err).cure("set HttpEndpoint to enabled in the instance's metadata options, and let root reach IMDS through this machine's firewall")
	}
	return result(OK, "%s, %s in %s", e.instance.ID, e.instance.Type, e.instance.Zone)
}

func (e *exam) boot(context.Context) Result {
	boot, err := status.Read(e.Root)
	switch {
	case err != nil:
		return result(Failed, "%v", err).cure("systemctl restart nodeagent")
	case boot.Outcome == progress.NotStarted:
		return result(Failed, "nodeagent has not run since this machine started").cure("systemctl enable --now nodeagent")
	case boot.Outcome == progress.Running:
		return result(Failed, "still going after %.0fs: %s", boot.End-boot.Start, boot.Stage()).
			cure("wait for it with `nodeagent status --wait`; `journalctl -b -u nodeagent` says what it waits for")
	case boot.Outcome != progress.Done:
		return result(Failed, "%s", boot.Reason()).cure("mend that, then `systemctl restart nodeagent`; `nodeagent status` shows the steps")
	case len(boot.Warnings) > 0:
		return result(Warning, "%s", strings.Join(boot.Warnings, "\n")).cure("the boot went on; `nodeagent status` shows the steps")
	}
	return result(OK, "done %.1fs after the kernel started", boot.End)
}

func (e *exam) input(ctx context.Context) Result {
	ctx, cancel := e.patiently(ctx)
	defer cancel()
	p, err := e.Plan(ctx)
	if err != nil {
		return result(Failed, "%v", err).cure("see `nodeagent dry-run --imds`")
	}
	e.spec = p.Spec
	errs := lo.FilterMap(p.Findings, func(f finding.Finding, _ int) (string, bool) { return f.String(), f.Severity == finding.Error })
	if len(errs) == 0 {
		return result(OK, "no errors in the user-data or the drop-ins")
	}
	if boot := e.results["boot"](); lo.EveryBy(errs, func(line string) bool { return strings.Contains(boot.Detail, line) }) {
		return result(Skipped, "its errors are the boot's failure")
	}
	return result(Failed, "%s", strings.Join(errs, "\n")).cure("mend the input, then `systemctl restart nodeagent`; `nodeagent dry-run --imds` shows the lines")
}
