package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/state"
)

// addRegistryFlags adds those of every verb that contacts a registry. The result is called once they are parsed.
func addRegistryFlags(cmd *cobra.Command) func() (*image.Store, image.Registries, error) {
	verify := cmd.Flags().Bool("tls-verify", true, "require HTTPS and a certificate that can be verified")
	credentials := cmd.Flags().String("creds", "", "`user:password` for the registry (other users of this machine can see it)")
	return func() (*image.Store, image.Registries, error) {
		home, err := state.OpenHome("")
		if err != nil {
			return nil, image.Registries{}, err
		}
		registries := home.Registries()
		if registries.Insecure = !*verify; *credentials != "" {
			user, password, _ := strings.Cut(*credentials, ":")
			registries.Credentials = &authn.Basic{Username: user, Password: password}
		}
		store, err := image.OpenStore(home.ImageDir())
		return store, registries, err
	}
}

func newPullCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "pull IMAGE...", Short: "Copy images from their registries into the store", Args: cobra.MinimumNArgs(1)}
	open, arch, format := addRegistryFlags(cmd), addPlatformFlag(cmd), addEntryFlags(cmd)
	policy := cmd.Flags().String("policy", "missing", "pull an image that is stored too: missing, always, ifnewer or never")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if *policy = strings.ToLower(*policy); !slices.Contains([]string{"missing", "always", "ifnewer", "never"}, *policy) {
			return fault.BadInput("--policy takes missing, always, ifnewer or never")
		}
		store, registries, err := open()
		if err != nil {
			return err
		}
		var pulled []image.Entry
		for _, name := range names {
			entry, err := store.Describe(name, string(*arch))
			if *policy == "always" || *policy == "ifnewer" || (*policy == "missing" && errors.Is(err, image.ErrNotFound)) {
				entry, err = store.Pull(cmd.Context(), registries, name, string(*arch), imageProgressLines(cmd.ErrOrStderr()))
			}
			if err != nil {
				return err
			}
			pulled = append(pulled, *entry)
		}
		return printEntries(cmd, *format, pulled)
	}
	return cmd
}

func newPushCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "push IMAGE [DESTINATION]", Short: "Copy a stored image to a registry", Args: cobra.RangeArgs(1, 2)}
	open := addRegistryFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		store, registries, err := open()
		if err != nil {
			return err
		}
		destination := names[len(names)-1]
		if err := store.Push(cmd.Context(), registries, names[0], destination); err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "Pushed", destination)
		return err
	}
	return cmd
}

func newLoginCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "login REGISTRY", Short: "Check a registry login and store it", Args: cobra.ExactArgs(1)}
	open := addRegistryFlags(cmd)
	_ = cmd.Flags().MarkHidden("creds")
	var login authn.Basic
	cmd.Flags().StringVarP(&login.Username, "username", "u", "", "user name")
	cmd.Flags().StringVarP(&login.Password, "password", "p", "", "password (other users of this machine can see it)")
	fromStdin := cmd.Flags().Bool("password-stdin", false, "read the password from standard input")
	cmd.MarkFlagsMutuallyExclusive("password", "password-stdin")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_, registries, err := open()
		if err == nil {
			err = completeLogin(&login, *fromStdin)
		}
		if err != nil {
			return err
		}
		registries.Credentials = &login
		if err := registries.Login(cmd.Context(), args[0]); err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "Logged in to", args[0])
		return err
	}
	return cmd
}

func completeLogin(login *authn.Basic, fromStdin bool) (err error) {
	var password []byte
	if login.Username == "" && isTerminal(os.Stdin) {
		fmt.Fprint(os.Stderr, "Username: ")
		_, _ = fmt.Scanln(&login.Username) // an empty answer is refused below
	}
	switch {
	case fromStdin:
		password, err = io.ReadAll(io.LimitReader(os.Stdin, 1<<20))
	case login.Password == "" && isTerminal(os.Stdin):
		fmt.Fprint(os.Stderr, "Password: ")
		password, err = term.ReadPassword(int(os.Stdin.Fd()))
		fmt.Fprintln(os.Stderr)
	}
	if login.Password += strings.TrimRight(string(password), "\r\n"); err == nil && (login.Username == "" || login.Password == "") {
		return fault.BadInput("give --username, and --password-stdin or --password")
	}
	return err
}

func newLogoutCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "logout REGISTRY", Short: "Forget a registry login", Args: cobra.MaximumNArgs(1)}
	all := cmd.Flags().BoolP("all", "a", false, "forget every login")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		home, err := state.OpenHome("")
		switch {
		case err != nil:
			return err
		case *all == (len(args) == 1):
			return fault.BadInput("name one registry, or give --all")
		case *all:
			return home.Registries().LogoutAll()
		default:
			return home.Registries().Logout(args[0])
		}
	}
	return cmd
}
