package contract

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
)

// Result is any result, as each embeds an ensure.Report.
type Result interface{ Diff() string }

// ReportOf returns the report in a result, by way of its JSON.
func ReportOf(t *testing.T, result any) (report ensure.Report) {
	t.Helper()
	encoded, err := json.Marshal(result)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, &report))
	return report
}

// observe makes a call, and returns also all that a user could be shown of it.
func observe[R Result](ctx context.Context, call call[R], dryRun bool) (result R, shown string, err error) {
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	result, err = call(ctx, &ensure.Options{DryRun: dryRun, Logger: logger})
	encoded, encodingErr := json.Marshal(result)
	return result, fmt.Sprintf("%s %v %s %s %+v %#v %+v", encoded, encodingErr, result.Diff(), &log, result, result, err), err
}
