package ecs_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

// member returns the release of one service of a fleet, which has a family of its own.
func member(i int, image string) ecs.DeploySpec {
	spec := release(image)
	spec.Service.Name, spec.Service.DesiredCount = "s"+strconv.Itoa(i), new(1)
	spec.TaskDefinition.Family = spec.Service.Name
	return spec
}

func withFleet(t *testing.T, size int, test func(*testing.T, *fixture)) {
	withECS(t, func(t *testing.T, f *fixture) {
		for i := range size {
			f.deploy(member(i, "app:1"))
		}
		f.client = f.otherClient()
		test(t, f)
	})
}

// otherClient returns a new client with the SDK's own retries.
func (f *fixture) otherClient() *awsecs.Client {
	return awsecs.New(f.client.Options(), func(o *awsecs.Options) { o.Retryer = retry.NewStandard() })
}

// holdResponses keeps the calls of atOnce from getting a response until all have begun. Otherwise the scheduler can
// let a prune run alone, and a prune that is alone shares no scan. The fake clock moves only when all calls wait.
func (f *fixture) holdResponses() {
	until := time.Now().Add(time.Nanosecond)
	f.client = awsecs.New(f.client.Options(), func(o *awsecs.Options) {
		inner := o.HTTPClient
		o.HTTPClient = smithyhttp.ClientDoFunc(func(request *http.Request) (*http.Response, error) {
			time.Sleep(time.Until(until))
			return inner.Do(request)
		})
	})
}

// atOnce makes the calls together, and returns their errors.
func atOnce(calls int, call func(i int) error) error {
	failures := make([]error, calls)
	var all sync.WaitGroup
	for i := range calls {
		all.Go(func() { failures[i] = call(i) })
	}
	all.Wait()
	return errors.Join(failures...)
}

func (f *fixture) countRequests() map[string]int {
	counts := map[string]int{}
	for _, call := range f.Calls() {
		counts[call.Operation]++
	}
	return counts
}

func TestFleetOf500Deployments(t *testing.T) {
	t.Parallel()
	withFleet(t, 500, func(t *testing.T, f *fixture) {
		f.SetRollout(ecstest.Rollout{Duration: 90 * time.Second})
		f.Throttle()
		f.ResetCalls()
		start := time.Now()
		require.NoError(t, atOnce(500, func(i int) error {
			result, err := ecs.Deploy(t.Context(), f.client, member(i, "app:2"), nil)
			assert.Equal(t, 2, result.Revision)
			return err
		}))
		t.Logf("%d requests in %s: %v", len(f.Calls()), time.Since(start), f.countRequests())
		assert.LessOrEqual(t, len(f.Calls()), 6000)
		assert.LessOrEqual(t, time.Since(start), 600*time.Second)
	})
}

func TestFleetOf500Waits(t *testing.T) {
	t.Parallel()
	withFleet(t, 500, func(t *testing.T, f *fixture) {
		const rollout = 5 * time.Minute
		f.SetRollout(ecstest.Rollout{Duration: rollout})
		for i := range 500 {
			_, err := ecs.RestartService(t.Context(), f.client, ecs.ServiceRestart{Name: "s" + strconv.Itoa(i)}, nil)
			require.NoError(t, err)
		}
		f.definition(web("unchanged"))
		f.SetRollout(ecstest.Rollout{Image: "unchanged"})
		f.deploy(release("unchanged"))
		f.Throttle()
		f.ResetCalls()

		var others sync.WaitGroup
		others.Go(func() {
			once := awsecs.New(f.client.Options(), func(o *awsecs.Options) { o.RetryMaxAttempts = 1 })
			for range 20 {
				_, err := once.DescribeServices(t.Context(), &awsecs.DescribeServicesInput{Services: []string{"web"}})
				assert.NoError(t, err, "another client's read") //nolint:testifylint // not the test's goroutine
				time.Sleep(4010 * time.Millisecond)             // often just after a poll
			}
		})
		others.Go(func() {
			time.Sleep(2 * time.Minute)
			start := time.Now()
			result, err := ecs.Deploy(t.Context(), f.client, release("unchanged"), nil)
			require.NoError(t, err)
			assert.False(t, result.Changed())
			assert.Zero(t, time.Since(start), "an unchanged deployment waits for no other call")
		})
		start := time.Now()
		require.NoError(t, atOnce(500, func(i int) error {
			result, err := ecs.WaitForService(t.Context(), f.client, ecs.ServiceWait{Name: "s" + strconv.Itoa(i)}, nil)
			assert.Equal(t, "s"+strconv.Itoa(i), *result.Service.ServiceName)
			return err
		}))
		others.Wait()
		t.Logf("%d requests, and the last wait ended %s after its rollout", len(f.Calls()), time.Since(start)-rollout)
		assert.LessOrEqual(t, len(f.Calls()), 3000)
		assert.Less(t, time.Since(start), rollout+10*time.Second)
	})
}

func TestFleetOfPrunesGrowsLinearly(t *testing.T) {
	t.Parallel()
	requests := map[int]int{}
	for _, families := range []int{50, 200} {
		withFleet(t, families, func(t *testing.T, f *fixture) {
			for i := range families {
				for _, image := range []string{"app:2", "app:3", "app:4"} {
					f.definition(member(i, image).TaskDefinition)
				}
			}
			f.Throttle()
			f.ResetCalls()
			f.holdResponses()
			require.NoError(t, atOnce(families, func(i int) error {
				result, err := ecs.PruneTaskDefinitions(t.Context(), f.client, ecs.PruneSpec{Family: "s" + strconv.Itoa(i), Keep: 1}, nil)
				assert.Equal(t, []int{1}, result.InUse)
				assert.Len(t, result.Changes, 2)
				return err
			}))
			requests[families] = len(f.Calls())
			t.Logf("%d families: %d requests: %v", families, len(f.Calls()), f.countRequests())
			assert.LessOrEqual(t, f.countRequests()["ListClusters"], 5+families/10, "a scan every 30 seconds")
		})
	}
	assert.LessOrEqual(t, requests[200], 5*requests[50])
	assert.LessOrEqual(t, requests[200], 25*200)
}

func TestPrunesThatShareAScanSpareWhatComesIntoUse(t *testing.T) {
	withFleet(t, 3, func(t *testing.T, f *fixture) {
		for i := range 3 {
			for version := range 30 {
				f.definition(member(i, "next:"+strconv.Itoa(version)).TaskDefinition)
			}
		}
		time.AfterFunc(5*time.Second, func() {
			_, err := f.otherClient().UpdateService(t.Context(), &awsecs.UpdateServiceInput{Service: new("s0"), TaskDefinition: new("s0:25")})
			assert.NoError(t, err) //nolint:testifylint // not the test's goroutine
			_, err = f.otherClient().RunTask(t.Context(), &awsecs.RunTaskInput{TaskDefinition: new("s1:25")})
			assert.NoError(t, err) //nolint:testifylint // not the test's goroutine
			f.service(ecs.ServiceSpec{Name: "new", TaskDefinition: "s2:25", DesiredCount: new(0)})
		})
		require.NoError(t, atOnce(3, func(i int) error {
			result, err := ecs.PruneTaskDefinitions(t.Context(), f.client, ecs.PruneSpec{Family: "s" + strconv.Itoa(i), Keep: 1}, nil)
			assert.Contains(t, result.InUse, 25)
			return err
		}))
	})
}

func TestPruneReliesOnNoScanFromBeforeItBegan(t *testing.T) {
	withFleet(t, 2, func(t *testing.T, f *fixture) {
		for i := range 60 {
			f.definition(member(i%2, "next:"+strconv.Itoa(i)).TaskDefinition)
		}
		f.definition(web("old"))
		f.definition(web("new"))
		require.NoError(t, atOnce(3, func(i int) error {
			family := "s" + strconv.Itoa(i)
			if i == 2 {
				time.Sleep(5 * time.Second)
				if _, err := ecs.EnsureService(t.Context(), f.otherClient(), webService(t, "taskDefinition: 'web:1'"), nil); err != nil {
					return err
				}
				family = "web"
			}
			result, err := ecs.PruneTaskDefinitions(t.Context(), f.client, ecs.PruneSpec{Family: family, Keep: 1, Delete: true}, nil)
			assert.Equal(t, []int{1}, result.InUse)
			return err
		}))
	})
}

func TestFleetIsNotPacedUntilItIsThrottled(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		start := time.Now()
		require.NoError(t, atOnce(100, func(i int) error {
			_, err := ecs.Deploy(t.Context(), f.client, member(i, "app:1"), nil)
			return err
		}))
		assert.Less(t, time.Since(start), time.Second)
	})
}

func TestWriteThatWaitedLongIsPlannedAgain(t *testing.T) {
	withFleet(t, 200, func(t *testing.T, f *fixture) {
		f.Throttle()
		rival := f.otherClient()
		time.AfterFunc(time.Second, func() {
			f.Throttle() // fills the buckets, for the rival's write
			for i := range 45 {
				_, err := rival.UpdateService(t.Context(), &awsecs.UpdateServiceInput{Service: new("s" + strconv.Itoa(i)), DesiredCount: new(int32(7))})
				assert.NoError(t, err)
			}
		})
		var mu sync.Mutex
		var told int
		require.NoError(t, atOnce(200, func(i int) error {
			if i < 45 {
				time.Sleep(time.Second / 2) // to the back of the queue
			}
			result, err := ecs.EnsureService(t.Context(), f.client, ecs.ServiceSpec{Name: "s" + strconv.Itoa(i), DesiredCount: new(2)},
				&ensure.Options{OnEvent: func(event ensure.Event) {
					mu.Lock()
					defer mu.Unlock()
					if strings.Contains(event.Status, "rate limit on service writes") {
						told++
					}
				}})
			if i < 45 {
				assert.Equal(t, []string{"~ desiredCount: 7 -> 2"}, changes(result.Report))
			}
			return err
		}))
		assert.Greater(t, told, 100)
	})
}

func TestOneCallDoesNotFailThoseThatShareItsPolls(t *testing.T) {
	withFleet(t, 20, func(t *testing.T, f *fixture) {
		f.SetRollout(ecstest.Rollout{Duration: time.Minute})
		for i := range 20 {
			_, err := ecs.RestartService(t.Context(), f.client, ecs.ServiceRestart{Name: "s" + strconv.Itoa(i)}, nil)
			require.NoError(t, err)
		}
		f.client = awsecs.New(f.client.Options(), func(o *awsecs.Options) { o.HTTPClient = denying{f, `"s1"`} })
		require.NoError(t, atOnce(21, func(i int) error {
			limit := time.Hour
			if i > 1 && i < 10 { // some of these end while a batch gathers
				limit = time.Duration(i)*4*time.Second + time.Millisecond
			}
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			result, err := ecs.WaitForService(ctx, f.client, ecs.ServiceWait{Name: "s" + strconv.Itoa(i)}, nil)
			switch {
			case i == 1:
				assert.ErrorContains(t, err, "AccessDenied")
			case i > 1 && i < 10:
				assert.ErrorIs(t, err, context.DeadlineExceeded)
			case i == 20:
				assert.ErrorIs(t, err, ensure.ErrNotFound)
			case err != nil:
				return fmt.Errorf("s%d: %w", i, err)
			default:
				assert.Equal(t, types.DeploymentRolloutStateCompleted, result.Service.Deployments[0].RolloutState)
			}
			return nil
		}))
	})
}

// denying denies each request whose body has the text, as an IAM policy on one resource does.
type denying struct {
	next *fixture
	text string
}

func (d denying) Do(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if request.Body = io.NopCloser(bytes.NewReader(body)); err != nil || !bytes.Contains(body, []byte(d.text)) {
		return d.next.Do(request)
	}
	return &http.Response{StatusCode: http.StatusBadRequest, Body: io.NopCloser(strings.NewReader(`{"__type": "AccessDeniedException"}`))}, nil
}
