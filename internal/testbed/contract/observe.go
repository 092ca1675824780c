package contract

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"

	"github.com/ensure/ensure"
)

// observe makes a call, and returns also all that a user could be shown of it.
func observe[R ensure.Result](ctx context.Context, call call[R], dryRun bool) (result R, shown string, err error) {
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	result, err = call(ctx, &ensure.Options{DryRun: dryRun, Logger: logger})
	encoded, encodingErr := json.Marshal(result)
	return result, fmt.Sprintf("%s %v %s %s %+v %#v %+v", encoded, encodingErr, result.Diff(), &log, result, result, err), err
}
