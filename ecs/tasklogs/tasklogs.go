// Package tasklogs copies what an ECS task's container writes through the awslogs driver, from CloudWatch Logs to an
// [io.Writer]. It is apart from package ecs so that only its users link the CloudWatch Logs SDK.
//
// The lines are written as they are, so they can hold whatever secrets the container prints.
// The client needs logs:GetLogEvents. Each request goes to the log's own region.
package tasklogs

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"

	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// Copy writes all that a log holds now to w, a line for each event. log comes from [ecs.TaskResult.Log].
// A stream that does not exist, as when the container never ran, is [ensure.ErrNotFound].
func Copy(ctx context.Context, client *cloudwatchlogs.Client, log ecs.TaskLog, w io.Writer) error {
	return (&stream{client: client, log: log, w: w}).copy(ctx)
}

// Follow returns a follower for [ecs.TaskSpec.Log], which looks for new lines every two seconds and writes them to w. It
// outlasts an outage of CloudWatch Logs. After the task has stopped, it reads on until two seconds bring no new line.
// CloudWatch promises no bound on its delay, so a later line is missed.
//
// Each Write holds whole lines. Tasks that run at the same time need a writer each, or a writer that is safe for concurrent use.
func Follow(client *cloudwatchlogs.Client, w io.Writer) ecs.LogFollower {
	return func(ctx context.Context, log ecs.TaskLog, stopped <-chan struct{}) error {
		s := &stream{client: client, log: log, w: w}
		for running := true; running; running = pause(ctx, stopped) {
			if err := s.copy(ctx); err != nil && !s.mayRecover {
				return err
			}
		}
		err := s.copy(ctx)
		for copied := -1; copied < s.lines && pause(ctx, nil); {
			copied = s.lines
			err = s.copy(ctx)
		}
		return cmp.Or(err, ctx.Err())
	}
}

// pause reports whether it has lasted its full time.
func pause(ctx context.Context, interrupt <-chan struct{}) bool {
	select {
	case <-time.After(2 * time.Second):
		return true
	case <-interrupt:
	case <-ctx.Done():
	}
	return false
}

// stream is a position in a log.
type stream struct {
	client *cloudwatchlogs.Client
	log    ecs.TaskLog
	w      io.Writer

	token      *string // of the next page
	lines      int     // written so far
	mayRecover bool    // the latest failure was an outage, or a stream that does not exist yet
	writeErr   error
}

const kind = "log stream"

// copy writes the lines from the position to the end.
func (s *stream) copy(ctx context.Context) error {
	var problems errs.Problems
	if s.client == nil {
		problems.Add("client", "is nil")
	}
	if s.w == nil {
		problems.Add("w", "is nil")
	}
	if s.log.Group == "" || s.log.Stream == "" {
		problems.Add("log", "needs a group and a stream, which only a container with the awslogs driver has")
	}
	call := converge.Call{Kind: kind, Name: s.log.Group + " " + s.log.Stream}
	for atEnd := false; !atEnd; {
		if err := converge.Inspect(ctx, call, cmp.Or(problems.Err(), s.writeErr), func(ctx context.Context) (err error) {
			atEnd, err = s.copyPage(ctx)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// copyPage tells the end by a token that repeats, since a page can be empty anywhere in a stream.
func (s *stream) copyPage(ctx context.Context) (atEnd bool, _ error) {
	get := func(ctx context.Context, input *cloudwatchlogs.GetLogEventsInput, options ...func(*cloudwatchlogs.Options)) (*cloudwatchlogs.GetLogEventsOutput, error) {
		return s.client.GetLogEvents(ctx, input, append(options, func(o *cloudwatchlogs.Options) { o.Region = cmp.Or(s.log.Region, o.Region) })...)
	}
	output, err := awsapi.Read(ctx, get, &cloudwatchlogs.GetLogEventsInput{
		LogGroupName: &s.log.Group, LogStreamName: &s.log.Stream, StartFromHead: new(true), NextToken: s.token,
	})
	if err == nil && output.NextForwardToken == nil {
		err = awsapi.ErrIncomplete
	}
	if s.mayRecover = retry.ReasonOf(err) != retry.Never && !awsapi.Denied(err); awsapi.FailedWith(err, "ResourceNotFoundException") {
		s.mayRecover, err = true, errs.NotFound(kind, s.log.Stream, "the container has written nothing, or the group has been deleted: %w", err)
	}
	if err != nil {
		return false, err
	}

	var page bytes.Buffer
	for _, event := range output.Events {
		page.WriteString(ptr.Value(event.Message) + "\n")
	}
	if _, err := page.WriteTo(s.w); err != nil {
		s.writeErr = fmt.Errorf("writing it: %w", err) // a second attempt could repeat lines
		return false, s.writeErr
	}
	atEnd = *output.NextForwardToken == ptr.Value(s.token)
	s.token, s.lines = output.NextForwardToken, s.lines+len(output.Events)
	return atEnd, nil
}
