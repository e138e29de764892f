package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// keptFile is present while "up" wants the node to outlive its users.
const keptFile = "kept"

// control runs f while no other process is starting, joining or stopping this node.
func (n node) control(ctx context.Context, f func() error) error {
	held, err := lock(ctx, n.lockFile(n.name+".control"))
	if err != nil {
		return err
	}
	defer held.Close()
	return f()
}

func (n node) up(ctx context.Context) error {
	return n.control(ctx, func() error {
		if err := n.ensure(ctx); err != nil {
			return err
		}
		if err := os.WriteFile(n.state(keptFile), nil, 0o600); err != nil {
			return err
		}
		fmt.Println(n.kubeconfig())
		return nil
	})
}

func (n node) down(ctx context.Context, force bool) error {
	return n.control(ctx, func() error {
		if !force && n.inUse() {
			return errors.New(`tests or a demo are using the node; wait for them, or use "down -force"`)
		}
		return n.stop()
	})
}

// run runs a command as one of the node's users. The last user to leave stops the node.
func (n node) run(ctx context.Context, args []string) error {
	use := n.users()
	err := n.control(ctx, func() error {
		if err := n.ensure(ctx); err != nil {
			return err
		}
		return use.RLock()
	})
	if err != nil {
		return err
	}

	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "MUSTER_TEST_KUBECONFIG="+n.kubeconfig())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// The command may need the node to clean up after itself.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	cmd.WaitDelay = 90 * time.Second
	outcome := cmd.Run()

	err = n.control(context.WithoutCancel(ctx), func() error {
		use.Close()
		switch {
		case exists(n.state(keptFile)):
			return nil
		case n.inUse():
			progress("leaving the node up for its other users")
			return nil
		}
		return n.stop()
	})
	if err != nil {
		return errors.Join(outcome, err)
	}
	return outcome
}

// ensure leaves a working node alone, and replaces what is left of a broken one.
func (n node) ensure(ctx context.Context) error {
	pid, err := n.initPID()
	if err != nil {
		return err
	}
	if pid != 0 {
		err := n.check(ctx)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if n.inUse() {
			return fmt.Errorf(`the node is in use but does not work; "down -force" removes it: %w`, err)
		}
		progress("replacing a node that does not work: %v", err)
	}
	if err := n.stop(); err != nil {
		return err
	}
	if err := n.install(ctx, sources); err != nil {
		return err
	}
	if err := n.start(ctx); err != nil {
		return errors.Join(err, n.stop())
	}
	return nil
}
