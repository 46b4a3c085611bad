#include "native/live_code.h"

#include "base/clock.h"
#include "native/unwind/machine_code.h"
#include "process/source.h"

/* Together about 15 MiB. */
#define MAX_PAGES 1024
#define MAX_RULES 16384

#define MAX_PAGES_IN_JOB 64
#define MAX_TRACES_FOR_SAMPLE 256
#define MAX_WAIT_FOR_SAMPLE_NS NS_PER_SECOND
/* How long before or after a sample a copy may have been made. */
#define MAX_DISTANCE_NS (2 * NS_PER_SECOND)

struct page_key {
	uint64_t space;
	uint64_t address;
};

struct page {
	uint64_t tried_at;
	/* The first and the latest read that gave `bytes`; 0 if none has succeeded. */
	uint64_t first_read_at;
	uint64_t last_read_at;
	bool is_wanted;     /* since it was last tried */
	struct table rules; /* by rule_key() */
	uint8_t bytes[PAGE_BYTES];
	bool has_changed;
	uint8_t former_bytes[PAGE_BYTES];
};

struct kept_rule {
	struct live_rule rule;
	bool replaces_another; /* the former bytes had another kind of frame at that address */
};

struct page_job {
	struct job job;
	struct memory memory;
	pid_t other_tid; /* for a process whose first thread has ended */
	size_t count;
	struct page_read {
		uint64_t address;
		bool is_done;
		uint8_t bytes[PAGE_BYTES];
	} reads[];
};

static void read_pages(struct job *base)
{
	struct page_job *job = (struct page_job *)base;
	struct memory other = memory_via(&job->memory, job->other_tid);

	for (struct page_read *read = job->reads; read < job->reads + job->count; read++) {
		read->is_done = memory_read(&job->memory, read->address, read->bytes, PAGE_BYTES) ||
				memory_read(&other, read->address, read->bytes, PAGE_BYTES);
	}
}

static const struct page_key *key_of(const struct page *page)
{
	return table_key(page);
}

static uint64_t rule_key(uint64_t address, bool is_return)
{
	return 2 * address + is_return;
}

static void forget_rules(struct live_code *code, struct page *page)
{
	code->rule_count -= table_count(&page->rules);
	table_clear(&page->rules);
}

static void keep_copy(struct live_code *code, struct page *page, const uint8_t *bytes, uint64_t now)
{
	if (!page->last_read_at || memcmp(page->bytes, bytes, PAGE_BYTES) != 0) {
		page->has_changed = page->last_read_at;
		memcpy(page->former_bytes, page->bytes, PAGE_BYTES);
		memcpy(page->bytes, bytes, PAGE_BYTES);
		forget_rules(code, page);
		page->first_read_at = now;
	}
	page->last_read_at = now;
}

/* `needed`, and the others that the same batch of samples is likely to need. */
static size_t choose_pages(const struct live_view *view, struct page *needed,
			   struct page *chosen[MAX_PAGES_IN_JOB])
{
	size_t count = 0;

	chosen[count++] = needed;
	table_for_each(struct page, page, &view->code->pages) {
		if (count < MAX_PAGES_IN_JOB && page != needed && page->is_wanted &&
		    page->tried_at < view->time && key_of(page)->space == view->process->space)
			chosen[count++] = page;
	}
	return count;
}

static void refresh(struct live_view *view, struct page *needed)
{
	struct live_code *code = view->code;
	struct process *process = processes_by_space(code->processes, view->process->space);

	if (!process || process->ended_at || view->waited_ns > MAX_WAIT_FOR_SAMPLE_NS)
		return;

	struct page *pages[MAX_PAGES_IN_JOB];
	size_t count = choose_pages(view, needed, pages);
	struct page_job *job = malloc(sizeof(*job) + count * sizeof(*job->reads));
	uint64_t now = code->source->now(code->source);
	if (!job)
		return;
	*job = (struct page_job){ { read_pages, job_free }, process->memory, view->tid, count };
	for (size_t i = 0; i < count; i++) {
		job->reads[i].address = key_of(pages[i])->address;
		pages[i]->tried_at = now;
		pages[i]->is_wanted = false;
	}
	if (!processes_run_job(code->processes, process, &job->job))
		return;
	view->waited_ns += code->source->now(code->source) - now;
	for (size_t i = 0; i < count; i++) {
		if (job->reads[i].is_done)
			keep_copy(code, pages[i], job->reads[i].bytes, now);
	}
	free(job);
}

/* A copy from before the sample serves only where no later one can be had, as after an exit. */
static struct page *page_at(struct live_view *view, uint64_t address)
{
	struct page_key key = { view->process->space, address - address % PAGE_BYTES };
	struct page *page =
		mappings_find(&view->process->mappings, address)
			? table_ensure(&view->code->pages, &key, sizeof(key), sizeof(*page))
			: NULL;

	if (!page)
		return NULL;
	if (!page->tried_at || page->tried_at < view->time)
		refresh(view, page);
	page->is_wanted = true;
	return page->last_read_at && page->first_read_at <= view->time + MAX_DISTANCE_NS &&
			       view->time <= page->last_read_at + MAX_DISTANCE_NS
		       ? page
		       : NULL;
}

/* Code that has just been replaced may have been so after the sample, or more than once. */
static bool is_unsettled(const struct live_view *view, const struct page *page)
{
	return page->has_changed && view->time < page->first_read_at + MAX_DISTANCE_NS;
}

struct reading {
	struct live_view *view;
	bool wants_former;
};

static bool read_copies(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	const struct reading *reading = memory->context;

	for (size_t done = 0; done < size;) {
		const struct page *page = page_at(reading->view, address + done);
		size_t offset = (address + done) % PAGE_BYTES;
		size_t part = MIN(size - done, PAGE_BYTES - offset);

		if (!page)
			return false;

		bool is_former = reading->wants_former && is_unsettled(reading->view, page);
		memcpy((uint8_t *)buffer + done,
		       (is_former ? page->former_bytes : page->bytes) + offset, part);
		done += part;
	}
	return true;
}

static void trace(struct reading reading, uint64_t address, bool is_return, struct live_rule *rule)
{
	struct memory copies = { .read = read_copies, .context = &reading };

	machine_code_trace_live(&copies, address, is_return, rule);
}

static bool contradicts(const struct live_rule *former, const struct live_rule *present)
{
	return (former->frame_pointer.kind && !present->frame_pointer.kind) ||
	       (former->by_exit.kind == RULE_INFERRED &&
		memcmp(&former->by_exit.cfa, &present->by_exit.cfa, sizeof(struct recovery)) != 0);
}

static const struct kept_rule *add_rule(struct live_view *view, struct page *page, uint64_t address,
					bool is_return)
{
	uint64_t key = rule_key(address, is_return);
	struct live_rule present, former = { 0 };

	if (view->traced_count++ >= MAX_TRACES_FOR_SAMPLE)
		return NULL;
	trace((struct reading){ .view = view }, address, is_return, &present);
	if (is_unsettled(view, page))
		trace((struct reading){ view, true }, address, is_return, &former);

	struct kept_rule *kept = table_add(&page->rules, &key, sizeof(key), sizeof(*kept));
	if (kept) {
		*kept = (struct kept_rule){ present, contradicts(&former, &present) };
		view->code->rule_count++;
	}
	return kept;
}

const struct live_rule *live_view_rule_at(struct live_view *view, uint64_t address, bool is_return)
{
	struct live_code *code = view->code;
	uint64_t key = rule_key(address, is_return);

	if (table_count(&code->pages) >= MAX_PAGES || code->rule_count >= MAX_RULES)
		live_code_clear(code);

	struct page *page = page_at(view, address);
	if (!page)
		return NULL;

	const struct kept_rule *kept = table_find(&page->rules, &key, sizeof(key))
					       ?: add_rule(view, page, address, is_return);
	return kept && !(kept->replaces_another && is_unsettled(view, page)) ? &kept->rule : NULL;
}

void live_code_clear(struct live_code *code)
{
	table_for_each(struct page, page, &code->pages)
		forget_rules(code, page);
	table_clear(&code->pages);
}
