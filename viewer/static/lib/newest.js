// Answers can arrive in any order, and a slow earlier one must never overwrite a later one.

/** @type {(error: any) => unknown} */
const rethrow = (error) => Promise.reject(error);

/** One for each part of a page that is drawn from answers. */
export class Newest {
  #count = 0;

  /** Outdates everything that is on its way. */
  cancel() {
    this.#count++;
  }

  /** Gives a test of whether nothing has begun or been cancelled since now. */
  watch() {
    const count = this.#count;
    return () => count === this.#count;
  }

  /** For work of several steps: outdates the earlier work, and gives that test. */
  begin() {
    this.cancel();
    return this.watch();
  }

  /** Gives the answer to `draw`, or its failure to `fail`, unless it is outdated by then. */
  show(answer, draw, fail = rethrow) {
    const isNewest = this.begin();
    return answer.then((value) => isNewest() && draw(value), (error) => isNewest() && fail(error));
  }
}
