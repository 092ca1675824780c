package waitfor

import "time"

// pace bounds the pause between looks. Within it, the pause is a tenth of the time waited so far,
// so that waiting adds at most a tenth to the time that something takes.
type pace struct{ floor, ceiling time.Duration }

var (
	// quick is for a look that costs microseconds and that nothing else notices.
	quick = pace{time.Millisecond, 22 * time.Millisecond}
	// watched is the safety net under file events.
	watched = pace{time.Millisecond, 200 * time.Millisecond}
	// unknownCost is for the caller's own code.
	unknownCost = pace{50 * time.Millisecond, time.Second}
	// gentle is for a look that another host or a server notices.
	gentle = pace{250 * time.Millisecond, time.Second}
)

const (
	// quietPeriod is how long text must stand still before an unterminated line counts as whole.
	quietPeriod = 250 * time.Millisecond
	// forever is a limit that is never reached, and that time arithmetic can still hold.
	forever = 100 * 365 * 24 * time.Hour
)

// costing slows a pace so that looks that take this long fill no more than a tenth of the time.
func (p pace) costing(cost time.Duration) pace {
	floor := max(p.floor, min(9*cost, 2*time.Second))
	return pace{floor, max(p.ceiling, floor)}
}

// after returns when the next look is due.
func (w *wait) after(p pace) time.Time {
	now := time.Now()
	if w.interval > 0 {
		return now.Add(min(w.interval, forever))
	}
	return now.Add(min(max(now.Sub(w.start)/10, p.floor), p.ceiling))
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
