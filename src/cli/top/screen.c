#include "cli/top/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <term.h>

#include "cli/messages.h"
#include "cli/top/drawing.h"
#include "cli/top/keys.h"

#define ESCAPE_DELAY_MS 50
#define REDRAW_KEY '\f'
/* A long paste must not keep the samples waiting. */
#define KEYS_AT_A_TIME 32

struct top_screen {
	const struct top_backlog *backlog;
	FILE *input;
	FILE *output;
	SCREEN *curses;
	int signal_fd;
	size_t first_row;
};

bool top_screen_is_possible(void)
{
	int problem;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return false;
	if (setupterm(NULL, STDOUT_FILENO, &problem) != OK) {
		log_warning(message_logger(false),
			    "there is no description of the terminal '%s', so tables are printed; "
			    "set TERM to one like xterm, or pass --plain",
			    getenv("TERM") ?: "");
		return false;
	}

	bool can_draw = cursor_address != NULL;
	del_curterm(cur_term);
	return can_draw;
}

static sigset_t set_of(const int *numbers)
{
	sigset_t signals;

	sigemptyset(&signals);
	for (; *numbers; numbers++)
		sigaddset(&signals, *numbers);
	return signals;
}

/* Ctrl-\ is among them because it would otherwise leave the terminal as top set it. */
static const int screen_signals[] = { SIGWINCH, SIGTSTP, SIGCONT, SIGQUIT, 0 };

void top_screen_reserve_signals(void)
{
	sigset_t signals = set_of(screen_signals);

	sigprocmask(SIG_BLOCK, &signals, NULL);
}

static FILE *open_copy(int fd, const char *mode)
{
	AUTO_CLOSE int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	FILE *stream = copy < 0 ? NULL : fdopen(copy, mode);

	if (stream)
		take_fd(&copy);
	return stream;
}

struct error *top_screen_open(const struct top_backlog *backlog, struct top_screen **out)
{
	struct top_screen *screen = calloc(1, sizeof(*screen));
	sigset_t signals = set_of(screen_signals);

	if (!screen)
		return error_oom();
	/* This keeps curses from managing it. Being blocked, it still arrives. */
	signal(SIGTSTP, SIG_IGN);
	screen->backlog = backlog;
	screen->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	screen->input = open_copy(backlog->originals[STDIN_FILENO], "r");
	screen->output = open_copy(backlog->originals[STDOUT_FILENO], "w");
	if (screen->signal_fd >= 0 && screen->input && screen->output)
		screen->curses = newterm(NULL, screen->output, screen->input);
	if (!screen->curses) {
		struct error *error =
			error_system(errno, "pass --plain", "cannot take over the terminal");

		top_screen_close(screen);
		return error;
	}
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	top_drawing_prepare();
	*out = screen;
	return NULL;
}

static void let_suspension_through(int how)
{
	sigset_t signals = set_of((const int[]){ SIGTSTP, 0 });

	signal(SIGTSTP, how == SIG_UNBLOCK ? SIG_DFL : SIG_IGN);
	pthread_sigmask(how, &signals, NULL);
}

void top_screen_close(struct top_screen *screen)
{
	if (!screen)
		return;
	if (screen->curses) {
		endwin();
		delscreen(screen->curses);
	}
	if (screen->input)
		fclose(screen->input);
	if (screen->output)
		fclose(screen->output);
	close_if_open(screen->signal_fd);
	let_suspension_through(SIG_UNBLOCK);
	free(screen);
}

int top_screen_fd(const struct top_screen *screen)
{
	return fileno(screen->input);
}

/* Returns when the job is continued. */
static void suspend(void)
{
	endwin();
	let_suspension_through(SIG_UNBLOCK);
	raise(SIGTSTP);
	let_suspension_through(SIG_BLOCK);
}

static bool read_signals(const struct top_screen *screen, struct top_model *model)
{
	struct signalfd_siginfo received;
	struct winsize size;
	bool has_any = false;

	while (read(screen->signal_fd, &received, sizeof(received)) == sizeof(received)) {
		has_any = true;
		model->has_quit |= received.ssi_signo == SIGQUIT;
		if (received.ssi_signo == SIGTSTP)
			suspend();
		/* After SIGSTOP a shell has changed the modes. The next drawing sets them again. */
		if (received.ssi_signo == SIGCONT && !isendwin())
			endwin();
	}
	if (!has_any)
		return false;
	if (ioctl(fileno(screen->output), TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, true);
	return true;
}

static bool has_hung_up(const struct top_screen *screen)
{
	struct pollfd terminal = { .fd = top_screen_fd(screen) };

	return poll(&terminal, 1, 0) > 0;
}

struct error *top_screen_serve(struct top_screen *screen, struct top_model *model, bool has_news)
{
	char last_line[TOP_MAX_NOTICE];

	has_news |= read_signals(screen, model);
	model->has_quit |= has_hung_up(screen);
	for (int count = 0; count < KEYS_AT_A_TIME && !model->has_quit && !isendwin(); count++) {
		struct top_key key;
		int result = get_wch(&key.code);

		if (result == ERR)
			break;
		has_news = true;
		key.is_special = result == KEY_CODE_YES;
		if (key.code == (key.is_special ? KEY_RESIZE : REDRAW_KEY))
			clearok(curscr, true);
		else
			TRY(top_keys_press(model, key, top_drawing_page()));
	}
	if (has_news && !model->has_quit) {
		top_backlog_last_line(screen->backlog, last_line, sizeof(last_line));
		top_drawing_draw(model, last_line, &screen->first_row);
	}
	return NULL;
}
