package waitfor

import (
	"container/heap"
	"time"
)

// queue is a heap of the leaves whose next poll is scheduled, the earliest first.
type queue []*node

// schedule adds a leaf to the queue, or moves it.
func (q *queue) schedule(leaf *node, due time.Time) {
	if leaf.due = due; leaf.position == 0 {
		heap.Push(q, leaf)
	} else {
		heap.Fix(q, leaf.position-1)
	}
}

// takeDue removes and returns the leaves that are due.
func (q *queue) takeDue(now time.Time) (due []*node) {
	for len(*q) > 0 && !(*q)[0].due.After(now) {
		due = append(due, heap.Pop(q).(*node))
	}
	return due
}

func (q *queue) clear() {
	for len(*q) > 0 {
		q.Pop()
	}
}

func (q *queue) Len() int           { return len(*q) }
func (q *queue) Less(i, j int) bool { return (*q)[i].due.Before((*q)[j].due) }

func (q *queue) Swap(i, j int) {
	leaves := *q
	leaves[i], leaves[j] = leaves[j], leaves[i]
	leaves[i].position, leaves[j].position = i+1, j+1
}

func (q *queue) Push(value any) {
	leaf := value.(*node)
	*q = append(*q, leaf)
	leaf.position = len(*q)
}

func (q *queue) Pop() any {
	leaf := (*q)[len(*q)-1]
	*q, leaf.position = (*q)[:len(*q)-1], 0
	return leaf
}
