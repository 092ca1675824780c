package ecstest

import (
	"strconv"
	"strings"
)

// logOperations are those of CloudWatch Logs.
var logOperations = map[string]operation{
	"GetLogEvents": {(*account).getLogEvents, logRead},
}

func streamKey(group, stream string) string { return group + ":" + stream }

// streamOf returns the key of a container's log stream, which is empty unless it has the awslogs driver.
func streamOf(container object, t *taskRun) string {
	config := container.child("logConfiguration")
	if config.text("logDriver") != "awslogs" {
		return ""
	}
	options, stream := config.child("options"), t.main.text("runtimeId")
	if prefix := options.text("awslogs-stream-prefix"); prefix != "" {
		stream = prefix + "/" + container.text("name") + "/" + lastSegment(t.arn())
	}
	return streamKey(options.text("awslogs-group"), stream)
}

// writeLog brings a task's log stream up to date.
func (a *account) writeLog(t *taskRun) {
	if t.stream == "" || t.script == nil || t.script.StoppedReason != "" {
		return
	}
	lines := t.script.Log
	if t.ended.IsZero() {
		lines = lines[:min(t.reads, len(lines))]
	}
	a.streams[t.stream] = lines
}

func (a *account) getLogEvents(in object) (object, *Fault) {
	const pageSize = 100 // far below that of CloudWatch, so that a short log has pages too
	lines, exists := a.streams[streamKey(in.text("logGroupName"), in.text("logStreamName"))]
	start, err := strconv.Atoi(strings.TrimPrefix(in.text("nextToken"), "f/"))
	switch {
	case !exists:
		return nil, refusal("ResourceNotFoundException", "The specified log stream does not exist.")
	case in.has("nextToken") && (err != nil || start < 0 || start > len(lines)):
		return nil, invalidParameter("The specified nextToken is invalid.")
	case !in.flag("startFromHead"):
		start = max(len(lines)-pageSize, 0)
	}
	end, events := min(start+pageSize, len(lines)), []object{}
	for _, line := range lines[start:end] {
		events = append(events, object{"message": line, "timestamp": a.lastTime, "ingestionTime": a.lastTime})
	}
	return object{"events": events, "nextForwardToken": "f/" + strconv.Itoa(end), "nextBackwardToken": "b/" + strconv.Itoa(start)}, nil
}
