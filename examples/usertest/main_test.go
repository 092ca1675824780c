package main

import (
	"context"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/waitfor"
	"github.com/ensure/ensure/waitfor/waitfortest"
)

// start runs the program until the test ends, and returns its address once it is up. There is no sleep:
// the wait ends as the line is logged, or as soon as the program has failed.
func start(t *testing.T, fake *ecstest.Server) (address string) {
	var log waitfor.Output
	running, exited := context.WithCancelCause(context.Background())
	go func() { exited(serve(t.Context(), fake.Client(), &log)) }()
	t.Cleanup(func() { <-running.Done() })

	up := waitfortest.Until(t, waitfor.OutputMatches{Output: &log, Pattern: `listening on (\S+)`}, &waitfor.Options{
		Abort: waitfor.Func(func(context.Context) (bool, error) { return false, context.Cause(running) }),
	})
	return up.Groups[0]
}

func scale(t *testing.T, address, count string) string {
	response, err := http.Post("http://"+address+"/scale/"+count, "", nil)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

func TestScalingTwiceWritesOnce(t *testing.T) {
	fake := ecstest.NewServer()
	t.Cleanup(fake.Close)
	address := start(t, fake)

	assert.Contains(t, scale(t, address, "3"), "desiredCount: 1 -> 3")

	fake.ResetCalls()
	scale(t, address, "3")
	require.Len(t, fake.Calls(), 1)
	assert.False(t, fake.Calls()[0].Write)
}

func TestDenialReachesTheCaller(t *testing.T) {
	fake := ecstest.NewServer()
	t.Cleanup(fake.Close)
	address := start(t, fake)

	fake.Inject(ecstest.Fault{Operation: "UpdateService", Code: "AccessDeniedException"})
	assert.Contains(t, scale(t, address, "3"), "AccessDeniedException")
}
