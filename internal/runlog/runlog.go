// Package runlog writes one log file for each run.
package runlog

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/sirupsen/logrus"
)

const keptLogs = 200

// Log takes every command and event of a run.
type Log struct {
	*logrus.Logger
	file *os.File
}

// Open starts a log in dir, and deletes all but the newest ones there.
func Open(dir, verb string) (*Log, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	older, _ := fs.Glob(os.DirFS(dir), "[0-9]*.log")
	for _, name := range older[:max(0, len(older)-keptLogs+1)] {
		_ = os.Remove(filepath.Join(dir, name)) // another run may have got there first
	}
	file, err := os.CreateTemp(dir, fmt.Sprintf("%s-%s-*.log", time.Now().UTC().Format("20060102T150405Z"), verb))
	if err != nil {
		return nil, err
	}
	logger := logrus.New()
	logger.SetOutput(file)
	logger.SetLevel(logrus.DebugLevel)
	logger.SetFormatter(&logrus.TextFormatter{DisableColors: true, TimestampFormat: "2006-01-02T15:04:05.000Z07:00"})
	return &Log{Logger: logger, file: file}, nil
}

// Path names the file.
func (l *Log) Path() string { return l.file.Name() }

// Close ends the file.
func (l *Log) Close() { _ = l.file.Close() }
