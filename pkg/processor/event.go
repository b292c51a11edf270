package processor

import "time"

// EventType says what an Event reports.
type EventType string

// The event types. Later releases may add more.
const (
	// EventPlan carries the plan, before any change.
	EventPlan EventType = "plan"
	// EventStart, EventDone and EventFailed frame a step, on one host or for the cluster.
	EventStart  EventType = "start"
	EventDone   EventType = "done"
	EventFailed EventType = "failed"
	// EventProgress counts the bytes that a step has moved.
	EventProgress EventType = "progress"
	// EventOutput is a line that a command of Exec printed.
	EventOutput EventType = "output"
	// EventNote is something the operator should know.
	EventNote EventType = "note"
)

// Event is one thing that happened during a call.
type Event struct {
	Time time.Time `json:"time"`
	Type EventType `json:"type"`
	Step string    `json:"step,omitempty"`
	// Host is empty for a cluster-wide step.
	Host    string  `json:"host,omitempty"`
	Message string  `json:"message,omitempty"`
	Seconds float64 `json:"seconds,omitempty"`
	Bytes   int64   `json:"bytes,omitempty"`
	Total   int64   `json:"total,omitempty"`
	Plan    *Plan   `json:"plan,omitempty"`
}
