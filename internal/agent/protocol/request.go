package protocol

import (
	"io/fs"
	"time"
)

// The agent's verbs. Those with a request of the same name read it from standard input.
const (
	VerbRun     = "run"
	VerbInspect = "inspect"
	VerbClaim   = "claim"
	VerbWrite   = "write"
	VerbStart   = "start"
	VerbInstall = "install"
	VerbMark    = "mark"
	VerbUndo    = "undo"
	VerbRelease = "release"
	VerbUnpack  = "unpack"
	VerbOnce    = "once"
	VerbPublish = "publish"
	// These two read an ImageSet.
	VerbExpect = "expect"
	VerbHold   = "hold"
)

// The units that Slipway installs.
const (
	AgentUnit      = "slipway-agent.service"
	ContainerdUnit = "containerd.service"
	KubeletUnit    = "kubelet.service"
)

// Claim starts a host's record, or confirms it.
type Claim struct {
	Owner Owner    `json:"owner"`
	Trees []string `json:"trees"`
	// Directories are those that Kubernetes may create and leave empty.
	Directories []string `json:"directories,omitempty"`
	// Adopted takes over what the trees hold already, so that undo removes it.
	Adopted bool `json:"adopted,omitempty"`
}

// File is a small file to write, or a symbolic link to LinkTo.
type File struct {
	Path    string      `json:"path"`
	Mode    fs.FileMode `json:"mode,omitempty"`
	Content []byte      `json:"content,omitempty"`
	LinkTo  string      `json:"linkTo,omitempty"`
	// OnlyIfAbsent leaves whatever is already at Path alone.
	OnlyIfAbsent bool `json:"onlyIfAbsent,omitempty"`
}

// Write writes files in order, each atomically.
type Write struct {
	Files []File `json:"files"`
}

// Start enables a unit and runs it with these files. It restarts only if Digest is new.
type Start struct {
	Unit   string `json:"unit"`
	Digest string `json:"digest"`
	Files  []File `json:"files"`
	// Modules and Sysctls are put in force first. Where the kernel lacks one, it is passed over.
	Modules []string `json:"modules,omitempty"`
	Sysctls []Sysctl `json:"sysctls,omitempty"`
	// KeepRunning never restarts the unit.
	KeepRunning bool `json:"keepRunning,omitempty"`
}

// Install verifies the blob at BlobPath and unpacks it.
type Install struct {
	Digest string `json:"digest"`
	// ContainerImage is set if the blob is an image archive for containerd, not a set of files.
	ContainerImage string `json:"containerImage,omitempty"`
	// Alias is a second name for ContainerImage.
	Alias string `json:"alias,omitempty"`
	// Keep leaves the blob on the host, from where later hosts can be given it.
	Keep bool `json:"keep,omitempty"`
}

// Release takes every image set of a name off the host, with the blobs that nothing else uses.
type Release struct {
	Name string `json:"name"`
}

// Mark moves the host to a stage.
type Mark struct {
	Stage Stage `json:"stage"`
}

// Unpack fills a directory from archives at BlobPath, and then writes Files, whose paths are below it.
// It is done once for each Key.
type Unpack struct {
	Key string `json:"key"`
	Dir string `json:"dir"`
	// Fresh empties the directory first.
	Fresh    bool     `json:"fresh,omitempty"`
	Archives []string `json:"archives"`
	// Keep leaves the archives on the host.
	Keep  bool   `json:"keep,omitempty"`
	Files []File `json:"files,omitempty"`
}

// Script is code for bash.
type Script struct {
	// Name is for messages.
	Name  string        `json:"name"`
	Dir   string        `json:"dir"`
	Shell string        `json:"shell"`
	Env   []string      `json:"env,omitempty"`
	Limit time.Duration `json:"limit"`
}

// Once runs a script, unless it has succeeded under this Key. With no Shell, the Key is only noted.
type Once struct {
	Key string `json:"key"`
	Script
	// Undo runs when the host is cleaned.
	Undo *Script `json:"undo,omitempty"`
}

// Publish puts the images of a set that the host holds into Docker Distribution's storage in Dir, once for each Key.
type Publish struct {
	Key string `json:"key"`
	Dir string `json:"dir"`
	Set string `json:"set"`
}
