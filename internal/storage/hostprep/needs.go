// Package hostprep gives a host the packages, kernel modules, settings and services that a storage provider needs.
// Undoing a host removes the files. Packages stay installed, and their services enabled.
package hostprep

import (
	"slices"
	"strings"
)

// Needs is what a provider needs on a host.
type Needs struct {
	// Name is the provider's, in lower case, for file names and messages.
	Name     string
	Packages []Package
	// Modules are loaded now and at each boot. They are spelled as lsmod does, with underscores.
	Modules []string
	Files   []File
	// Units are enabled and started, after all the rest.
	Units []string
}

// Package is installed if the host lacks its Program. The other fields name it for each package manager.
type Package struct {
	Program          string
	Apt, Dnf, Zypper string
}

// File is a small file of settings.
type File struct {
	Path, Content string
	// OnlyIfAbsent leaves alone a file that the host has, or that one of the Packages brings.
	OnlyIfAbsent bool
	// Reader is a unit that is told to read the file again, if it runs.
	Reader string
}

func (n Needs) files() []File {
	if len(n.Modules) == 0 {
		return n.Files
	}
	return append(slices.Clone(n.Files), File{Path: "/etc/modules-load.d/slipway-" + n.Name + ".conf", Content: strings.Join(n.Modules, "\n") + "\n"})
}

// unreadMark exists from before a file is written until its reader has been told. A reboot clears both.
func (n Needs) unreadMark() string { return "/run/slipway-" + n.Name + ".unread" }
