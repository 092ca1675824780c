package contract

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ensure/ensure"
)

// observation is all that a user can learn from one call.
type observation[R ensure.Result] struct {
	result R
	err    error
	events []ensure.Event
	shown  string // the result, the error, the log and the events, in each way that they are printed
}

// observe makes a call, and checks its error's type and the changes in its events.
func observe[R ensure.Result](ctx context.Context, t *testing.T, call call[R], dryRun bool) (o observation[R]) {
	var log bytes.Buffer
	var written []ensure.Change
	o.result, o.err = call(ctx, &ensure.Options{
		DryRun: dryRun,
		Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
		OnEvent: func(event ensure.Event) {
			o.events, written = append(o.events, event), append(written, event.Changes...)
		},
	})
	encoded, encodingErr := json.Marshal(o.result)
	o.shown = fmt.Sprintf("%s %v %s %s %+v %#v %+v %+v", encoded, encodingErr, o.result.Diff(), &log, o.result, o.result, o.err, o.events)

	if dryRun {
		assert.Empty(t, written, "a dry run has no event of a write")
	} else {
		assert.ElementsMatch(t, ensure.ReportOf(o.result).Changes, written, "the events must hold the report's changes")
	}
	checkErrorType[*ensure.InvalidError](t, o.err, ensure.ErrInvalid)
	checkErrorType[*ensure.NotFoundError](t, o.err, ensure.ErrNotFound)
	checkErrorType[*ensure.RolloutError](t, o.err, ensure.ErrRolloutFailed)
	return o
}

func checkErrorType[E error](t *testing.T, err, sentinel error) {
	typed, isTyped := errors.AsType[E](err)
	assert.Equal(t, errors.Is(err, sentinel), isTyped, "%q and %T must go together in: %v", sentinel, typed, err)
}

// checkFrame requires that the events of a single call start and finish it, once each.
func (o observation[R]) checkFrame(t *testing.T) {
	report := ensure.ReportOf(o.result)
	assert.GreaterOrEqual(t, len(o.events), 2)
	for i, event := range o.events {
		assert.Equal(t, report.Resource, event.Resource)
		assert.Equal(t, i == 0, event.Kind == ensure.EventStarted, "only the first event starts the call")
		assert.Equal(t, i == len(o.events)-1, event.Kind == ensure.EventFinished, "only the last event finishes the call")
		if event.Kind == ensure.EventFinished {
			assert.Equal(t, report.Action, event.Action)
		}
	}
}
