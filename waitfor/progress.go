package waitfor

import (
	"context"
	"time"
)

// progress reports the state of a wait to Options.Logger and Options.OnAttempt.
type progress struct {
	opts      *Options
	condition Condition
	start     time.Time
	attempts  int
	logged    time.Time // zero until the first attempt
}

func (p *progress) result(seen observation) Result {
	return Result{
		Met: seen.met, Elapsed: time.Since(p.start), Attempts: p.attempts, Detail: seen.detail,
		Groups: seen.match.Groups, NamedGroups: seen.match.NamedGroups, AnyIndexes: seen.anyIndexes, Warnings: seen.warnings,
	}
}

func (p *progress) attempt(ctx context.Context, goal *node, seen observation) {
	p.attempts++
	if !seen.met && seen.fatal == nil && (p.logged.IsZero() || !time.Now().Before(p.nextLog())) {
		p.write(ctx, goal)
	}
	if p.opts.Logger != nil {
		for _, warning := range seen.warnings {
			p.opts.Logger.WarnContext(ctx, warning)
		}
	}
	if p.opts.OnAttempt != nil {
		p.opts.OnAttempt(p.result(goal.explain(seen)))
	}
}

func (p *progress) nextLog() time.Time {
	const every = 5 * time.Second
	switch {
	case p.opts.Logger == nil:
		return p.start.Add(forever)
	case p.logged.IsZero():
		return p.start.Add(every)
	default:
		return p.logged.Add(every)
	}
}

// log writes a progress record if one is due.
func (p *progress) log(ctx context.Context, goal *node) {
	if !time.Now().Before(p.nextLog()) {
		p.write(ctx, goal)
	}
}

func (p *progress) write(ctx context.Context, goal *node) {
	if p.opts.Logger == nil {
		return
	}
	p.logged = time.Now()
	p.opts.Logger.InfoContext(ctx, "waiting", "for", describe(p.condition, false),
		"elapsed", time.Since(p.start).Round(time.Millisecond), "seen", goal.explain(observation{}).detail)
}
