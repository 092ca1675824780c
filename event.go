package ensure

import "time"

// EventKind says what an [Event] is about. Later releases may add kinds.
type EventKind string

// The kinds of event. A call sends one EventStarted first, and one EventFinished last.
const (
	EventStarted  EventKind = "started"
	EventWrote    EventKind = "wrote"
	EventWaiting  EventKind = "waiting"
	EventRetrying EventKind = "retrying"
	EventFinished EventKind = "finished"
)

// Event tells [Options.OnEvent] of a call's progress. It holds no secret.
type Event struct {
	// Kind says what happened, and so which of the other fields are set.
	Kind EventKind

	// Call is the call's name in a batch. It is empty outside a batch.
	Call string

	// Resource is as in [Report.Resource]. In a batch it is empty in EventStarted; use Call.
	Resource string

	// Action is the write's action in EventWrote, and the whole call's action in EventFinished.
	Action Action

	// Changes holds what the write changed, in EventWrote.
	Changes []Change

	// Status is readable text that describes the latest poll, in EventWaiting. The event is sent
	// whenever the status changes, and every 30 seconds.
	Status string

	// Done and Total count tasks or pods in EventWaiting, and the calls of a batch in a batch's
	// EventFinished. Total is 0 if there is nothing to count.
	Done, Total int

	// Attempt is the number of the attempt that failed, and Pause the time until the next, in EventRetrying.
	Attempt int
	Pause   time.Duration

	// Err is the failed attempt's error in EventRetrying, and the call's error, if any, in EventFinished.
	Err error
}
