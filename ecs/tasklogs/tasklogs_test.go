package tasklogs_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/ecs/tasklogs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is an in-memory AWS on a fake clock.
type fixture struct {
	*ecstest.Server
	ecs  *awsecs.Client
	logs *cloudwatchlogs.Client

	// pages, if set, answers GetLogEvents in the server's place.
	pages func(*http.Request) string
}

// Do serves a request without a socket, which would stop the fake clock.
func (f *fixture) Do(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	if f.pages != nil {
		_, _ = recorder.WriteString(f.pages(request))
	} else {
		f.ServeHTTP(recorder, request)
	}
	return recorder.Result(), nil
}

func withAWS(t *testing.T, test func(*testing.T, *fixture)) {
	server := ecstest.NewServer()
	defer server.Close()
	synctest.Test(t, func(t *testing.T) {
		f, config := &fixture{Server: server}, server.Config()
		config.HTTPClient = f
		f.ecs, f.logs = awsecs.NewFromConfig(config), cloudwatchlogs.NewFromConfig(config)
		_, err := ecs.EnsureTaskDefinition(t.Context(), f.ecs, definition(), nil)
		require.NoError(t, err)
		test(t, f)
	})
}

func numbered(count int) (lines []string) {
	for i := range count {
		lines = append(lines, "line "+strconv.Itoa(i))
	}
	return lines
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

func TestFollowWritesEachLineOnceAndEarlyLinesEarly(t *testing.T) {
	for name, fault := range map[string]ecstest.Fault{
		"no fault":  {Operation: "None"},
		"an outage": {Operation: "GetLogEvents", Code: "ServiceUnavailableException", Status: http.StatusServiceUnavailable, Times: 20},
		"throttled": {Operation: "GetLogEvents", Code: "ThrottlingException", Times: 5},
	} {
		t.Run(name, func(t *testing.T) {
			withAWS(t, func(t *testing.T, f *fixture) {
				f.SetTask(ecstest.Task{Duration: 5 * time.Minute, Log: numbered(350), ExitCode: 1})
				f.Inject(fault)
				var all strings.Builder
				early, start := 0, time.Now()
				result, err := ecs.RunTask(t.Context(), f.ecs, ecs.TaskSpec{TaskDefinition: "web", Log: tasklogs.Follow(f.logs, writerFunc(func(p []byte) (int, error) {
					if time.Since(start) < 4*time.Minute {
						early++
					}
					return all.Write(p)
				}))}, nil)
				require.ErrorIs(t, err, ensure.ErrRolloutFailed)
				assert.Empty(t, result.Warnings)
				assert.Equal(t, strings.Join(numbered(350), "\n")+"\n", all.String())
				assert.Greater(t, early, 5)

				var copied strings.Builder
				require.NoError(t, tasklogs.Copy(t.Context(), f.logs, result.Log, &copied))
				assert.Equal(t, all.String(), copied.String())
			})
		})
	}
}

func TestFollowReadsPastEmptyPagesAndWaitsForLateLines(t *testing.T) {
	withAWS(t, func(t *testing.T, f *fixture) {
		start := time.Now()
		f.pages = func(request *http.Request) string {
			assert.Contains(t, request.Header.Get("Authorization"), "/eu-west-1/")
			body, err := io.ReadAll(request.Body)
			require.NoError(t, err)
			switch _, token, _ := strings.Cut(string(body), `"nextToken":"`); {
			case token == "":
				return `{"events": [], "nextForwardToken": "1"}`
			case token[0] == '1':
				return `{"events": [{"message": "first"}], "nextForwardToken": "2"}`
			case token[0] == '2' && time.Since(start) > time.Second:
				return `{"events": [{"message": "late"}], "nextForwardToken": "3"}`
			default:
				return `{"events": [], "nextForwardToken": "` + token[:1] + `"}`
			}
		}
		var all strings.Builder
		stopped := make(chan struct{})
		close(stopped)
		require.NoError(t, tasklogs.Follow(f.logs, &all)(t.Context(), ecs.TaskLog{Region: "eu-west-1", Group: "g", Stream: "s"}, stopped))
		assert.Equal(t, "first\nlate\n", all.String())
	})
}

func TestFailureOfTheLogIsOnlyAWarning(t *testing.T) {
	for warning, prepare := range map[string]func(*fixture) io.Writer{
		"AccessDenied": func(f *fixture) io.Writer {
			f.Inject(ecstest.Fault{Operation: "GetLogEvents", Code: "AccessDeniedException", Times: -1})
			return io.Discard
		},
		"disk full": func(*fixture) io.Writer {
			return writerFunc(func([]byte) (int, error) { return 0, errors.New("disk full") })
		},
		"w: is nil": func(*fixture) io.Writer { return nil },
	} {
		withAWS(t, func(t *testing.T, f *fixture) {
			f.SetTask(ecstest.Task{Duration: time.Minute, Log: numbered(3)})
			result, err := ecs.RunTask(t.Context(), f.ecs, ecs.TaskSpec{TaskDefinition: "web", Log: tasklogs.Follow(f.logs, prepare(f))}, nil)
			require.NoError(t, err)
			require.Len(t, result.Warnings, 1)
			assert.Contains(t, result.Warnings[0], warning)
		})
	}
}

func TestCopyErrors(t *testing.T) {
	withAWS(t, func(t *testing.T, f *fixture) {
		log := ecs.TaskLog{Group: "g", Stream: "s"}
		require.ErrorIs(t, tasklogs.Copy(t.Context(), f.logs, log, io.Discard), ensure.ErrNotFound)
		require.ErrorIs(t, tasklogs.Copy(t.Context(), nil, ecs.TaskLog{}, io.Discard), ensure.ErrInvalid)

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.ErrorIs(t, tasklogs.Follow(f.logs, io.Discard)(ctx, log, nil), context.DeadlineExceeded)

		f.pages = func(*http.Request) string { return "{}" }
		require.ErrorContains(t, tasklogs.Copy(t.Context(), f.logs, log, io.Discard), "incomplete")
	})
}
