package hostprep

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/ssh"
)

//go:embed survey.sh
var surveyScript string

// survey is how a host falls short.
type survey struct {
	manager string
	// moreModules is a package of modules for the running kernel that is not installed, if there is one.
	moreModules                         string
	missingPrograms, unfinishedPackages []string
	unknownModules, unloadedModules     []string
	stoppedUnits                        []string
	// digests are those of the files that exist, by path.
	digests map[string]string
}

// script keeps a long script out of logs and errors.
func script(text string, args ...string) ssh.Command {
	return ssh.Command{Args: append([]string{"sh", "-s"}, args...), Stdin: strings.NewReader("{\n" + text + "} </dev/null\n")}
}

func look(ctx context.Context, conn *ssh.Client, needs Needs) (survey, error) {
	questions := []string{"file:" + needs.unreadMark()}
	for _, needed := range needs.Packages {
		questions = append(questions, "program:"+needed.Program, "deb:"+needed.Apt)
	}
	for _, module := range needs.Modules {
		questions = append(questions, "module:"+module)
	}
	for _, file := range needs.files() {
		questions = append(questions, "file:"+file.Path)
	}
	for _, unit := range needs.Units {
		questions = append(questions, "unit:"+unit)
	}
	var answers strings.Builder
	command := script(surveyScript, questions...)
	command.Stdout = &answers
	if err := conn.Run(ctx, command); err != nil {
		return survey{}, fmt.Errorf("looking for what %s needs: %w", needs.Name, err)
	}
	return parseSurvey(answers.String()), nil
}

func parseSurvey(answers string) survey {
	found := survey{digests: map[string]string{}}
	for line := range strings.Lines(answers) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key {
		case "manager":
			found.manager = value
		case "more-modules":
			found.moreModules = value
		case "missing":
			found.missingPrograms = append(found.missingPrograms, value)
		case "unfinished":
			found.unfinishedPackages = append(found.unfinishedPackages, value)
		case "unknown":
			found.unknownModules = append(found.unknownModules, value)
		case "unloaded":
			found.unloadedModules = append(found.unloadedModules, value)
		case "stopped":
			found.stoppedUnits = append(found.stoppedUnits, value)
		case "file":
			digest, path, _ := strings.Cut(value, " ")
			found.digests[path] = digest
		}
	}
	return found
}

// packages are those to install, as the host's package manager names them.
func (s survey) packages(needs Needs) (names []string) {
	for _, needed := range needs.Packages {
		if slices.Contains(s.missingPrograms, needed.Program) || slices.Contains(s.unfinishedPackages, needed.Apt) {
			names = append(names, map[string]string{"apt-get": needed.Apt, "dnf": needed.Dnf, "zypper": needed.Zypper}[s.manager])
		}
	}
	if len(s.unknownModules) > 0 && s.moreModules != "" {
		names = append(names, s.moreModules)
	}
	return names
}

// files are those to write.
func (s survey) files(needs Needs) []File {
	_, interrupted := s.digests[needs.unreadMark()]
	return slices.DeleteFunc(slices.Clone(needs.files()), func(file File) bool {
		digest, exists := s.digests[file.Path]
		inPlace := exists && (file.OnlyIfAbsent || digest == fmt.Sprintf("%x", sha256.Sum256([]byte(file.Content))))
		return inPlace && (file.Reader == "" || !interrupted)
	})
}
