#include "adapter/embedding/pass_queue.h"

namespace kcpp {

std::vector<PassMember> take_pass(PassQueue& queue, int most_tokens, int most_passages) {
    std::vector<PassMember> pass;
    PassQueue passed_over;
    for (int room = most_tokens; !queue.empty() && count(pass) < most_passages; queue.pop_front()) {
        const std::shared_ptr<EmbeddingJob> job = queue.front();
        const int length = count(job->passages[job->taken].tokens);
        if (length > room && !pass.empty()) {
            passed_over.push_back(job);
            continue;
        }
        room -= length;
        pass.push_back({job, job->taken++});
        if (job->taken < count(job->passages)) {
            queue.push_back(job);
        }
    }
    queue.insert(queue.begin(), passed_over.begin(), passed_over.end());
    return pass;
}

} // namespace kcpp
