package ecs

import (
	"context"
	"path"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// TaskLog says where in CloudWatch Logs the awslogs driver writes a container's output.
type TaskLog struct {
	_ [0]func()

	// Region, Group and Stream are as GetLogEvents needs them.
	Region string `json:"region,omitempty"`
	Group  string `json:"group,omitempty"`
	Stream string `json:"stream,omitempty"`
}

// LogFollower copies a task's log while the task runs, in a goroutine that ends with the call. The stream may not
// exist yet. Once stopped is closed, the follower has 30 seconds to read the rest and return. It must return
// promptly when ctx ends. Its error becomes a warning, since a run is never judged by its log.
type LogFollower func(ctx context.Context, log TaskLog, stopped <-chan struct{}) error

// logOf returns the zero value if the container has another log driver, or if the stream has no name yet.
func logOf(task *types.Task, container types.ContainerDefinition) TaskLog {
	config, name := ptr.Value(container.LogConfiguration), ptr.Value(container.Name)
	stream := ptr.Value(containerOf(task, name).RuntimeId)
	if prefix := config.Options["awslogs-stream-prefix"]; prefix != "" {
		stream = prefix + "/" + name + "/" + taskID(task)
	}
	if task == nil || stream == "" || config.LogDriver != types.LogDriverAwslogs {
		return TaskLog{}
	}
	return TaskLog{Region: config.Options["awslogs-region"], Group: config.Options["awslogs-group"], Stream: stream}
}

func taskID(task *types.Task) string { return path.Base(ptr.Value(ptr.Value(task).TaskArn)) }

// following is a LogFollower at work. Its methods accept nil, which stands for a follower that has not been started.
type following struct {
	cancel        context.CancelFunc
	stopped, done chan struct{}
	err           error // set before done is closed
}

func follow(ctx context.Context, follower LogFollower, log TaskLog) *following {
	ctx, cancel := context.WithCancel(ctx)
	f := &following{cancel: cancel, stopped: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(f.done)
		defer func() {
			if value := recover(); value != nil {
				f.err = errs.Recovered(value)
			}
		}()
		f.err = follower(ctx, log, f.stopped)
	}()
	return f
}

// finish lets the follower read the rest of the log, and returns its failure as a warning. It may be repeated.
func (f *following) finish() (warnings []string) {
	const limit = 30 * time.Second
	if f == nil {
		return nil
	}
	if f.stopped != nil {
		defer time.AfterFunc(limit, f.cancel).Stop()
		close(f.stopped)
		<-f.done
		f.stopped = nil
	}
	if f.err != nil {
		return []string{"the log may be incomplete: " + f.err.Error()}
	}
	return nil
}

// abandon ends the follower at once.
func (f *following) abandon() {
	if f != nil {
		f.cancel()
		<-f.done
	}
}
