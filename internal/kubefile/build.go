package kubefile

import (
	"context"
	"errors"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/moby/patternmatcher"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/sealos"
)

// Build is one image to make.
type Build struct {
	Store      *image.Store
	Registries image.Registries
	// File is the Kubefile's path, and Context the directory that it copies from.
	File, Context string
	Name, Arch    string
	// Args, Env and Labels are K=V items from the command line.
	Args, Env, Labels []string
	// Embed adds the container images that the context names.
	Embed    bool
	Progress image.Progress
}

type builder struct {
	Build
	context *os.Root
	ignored *patternmatcher.PatternMatcher
	scratch string
	image   v1.Image
	config  v1.Config
	args    sealos.Env
	// ownCmd tells a CMD of this file from the base image's, which an ENTRYPOINT clears.
	ownCmd bool
}

// Run stores the image. It writes nothing into the context.
func (b Build) Run(ctx context.Context) (*image.Entry, error) {
	text, err := os.ReadFile(b.File)
	if err != nil {
		return nil, fault.BadInput("%w", err)
	}
	state := &builder{Build: b, args: sealos.Env{"TARGETARCH=" + b.Arch, "TARGETOS=linux", "TARGETPLATFORM=linux/" + b.Arch}}
	if state.context, err = os.OpenRoot(b.Context); err != nil {
		return nil, fault.BadInput("%w", err)
	}
	defer state.context.Close()
	if state.ignored, err = readIgnored(state.context); err != nil {
		return nil, fault.BadInput("the ignore file of %s: %w", b.Context, err)
	}
	if state.scratch, err = os.MkdirTemp("", "slipway-build-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(state.scratch)
	for _, step := range instructions(string(text)) {
		if err := state.do(ctx, step); err != nil {
			return nil, fault.BadInput("%s:%d: %s: %w", b.File, step.line, step.verb, err)
		}
	}
	built, err := state.finish(ctx)
	if err != nil {
		return nil, fault.BadInput("%s: %w", b.File, err)
	}
	return b.Store.Put(ctx, b.Name, b.Arch, built, b.Progress)
}

func (b *builder) do(ctx context.Context, step instruction) (err error) {
	if b.image == nil && step.verb != "FROM" && step.verb != "ARG" {
		return errors.New("FROM must come first")
	}
	switch step.verb {
	case "MAINTAINER", "USER":
		return nil
	case "CMD":
		b.config.Cmd, b.ownCmd = step.command(), true
		return nil
	case "ENTRYPOINT":
		if b.config.Entrypoint = step.command(); !b.ownCmd {
			b.config.Cmd = nil
		}
		return nil
	}
	arguments, err := step.arguments(slices.Concat(b.args, b.config.Env))
	if err != nil {
		return err
	}
	if len(arguments) == 0 {
		return errors.New("it needs an argument")
	}
	switch step.verb {
	case "FROM":
		return b.from(ctx, arguments)
	case "COPY", "ADD":
		if step.verb == "ADD" && slices.ContainsFunc(arguments, archiveOrURL.MatchString) {
			return errors.New("it neither unpacks nor downloads here: do that first, and use COPY")
		}
		return b.copy(ctx, arguments)
	case "ARG":
		b.declare(arguments)
	case "WORKDIR":
		b.config.WorkingDir = b.resolve(arguments[0])
	case "ENV":
		items, err := assignments(arguments)
		b.config.Env = append(b.config.Env, items...)
		return err
	case "LABEL":
		return b.label(arguments)
	default:
		return errors.New("a Kubefile has only FROM, COPY, ADD, ENV, LABEL, CMD, ENTRYPOINT, ARG and WORKDIR")
	}
	return nil
}

var archiveOrURL = regexp.MustCompile(`://|\.(tar|tgz|gz|bz2|xz)$`)

func isFlag(word string) bool { return strings.HasPrefix(word, "--") }

func (b *builder) from(ctx context.Context, arguments []string) (err error) {
	if arguments = slices.DeleteFunc(arguments, isFlag); b.image != nil || len(arguments) == 0 {
		return errors.New("a Kubefile has one FROM, which names an image or scratch")
	}
	b.image = mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	if arguments[0] != "scratch" {
		if b.image, err = b.Store.Obtain(ctx, b.Registries, arguments[0], b.Arch, b.Progress); err != nil {
			return err
		}
	}
	config, err := b.image.ConfigFile()
	if err == nil {
		b.config = *config.Config.DeepCopy()
	}
	return err
}

func (b *builder) declare(arguments []string) {
	for _, argument := range arguments {
		name, _, hasDefault := strings.Cut(argument, "=")
		if value, given := sealos.Env(b.Args).Lookup(name); given {
			b.args = append(b.args, name+"="+value)
		} else if hasDefault {
			b.args = append(b.args, argument)
		}
	}
}

func (b *builder) label(arguments []string) error {
	items, err := assignments(arguments)
	if b.config.Labels == nil {
		b.config.Labels = map[string]string{}
	}
	for _, item := range items {
		key, value, _ := strings.Cut(item, "=")
		b.config.Labels[key] = value
	}
	return err
}

// resolve gives an absolute path in the image.
func (b *builder) resolve(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join("/", b.config.WorkingDir, name)
}

func (b *builder) finish(ctx context.Context) (v1.Image, error) {
	if b.image == nil {
		return nil, errors.New("it has no FROM")
	}
	if slices.ContainsFunc(slices.Concat(b.Labels, b.Env), func(item string) bool { return strings.Index(item, "=") < 1 }) {
		return nil, errors.New("--label and --env take KEY=value")
	}
	if err := b.label(b.Labels); err != nil {
		return nil, err
	}
	b.config.Env = append(b.config.Env, b.Env...)
	if b.Embed {
		if err := b.embed(ctx); err != nil {
			return nil, err
		}
	}
	config, err := b.image.ConfigFile()
	if err != nil {
		return nil, err
	}
	config = config.DeepCopy()
	config.OS, config.Architecture, config.Config = "linux", b.Arch, b.config
	return mutate.ConfigFile(b.image, config)
}
