package ringmq.cluster;

import java.util.function.Consumer;

/** The kinds of fault. Each is healed by the time that it returns. */
enum Fault {
    KILL_MASTER(nemesis -> nemesis.killUntilOthersServe(nemesis::master)),
    KILL_MASTER_BRIEFLY(nemesis -> nemesis.killBriefly(nemesis.master())),
    KILL_FOLLOWER(nemesis -> nemesis.killUntilOthersServe(nemesis::follower)),
    KILL_TWO(Nemesis::killMasterAndAnother),
    KILL_ALL(Nemesis::killAll),
    PAUSE_MASTER(nemesis -> nemesis.pauseUntilOthersServe(nemesis::master)),
    PAUSE_MASTER_BRIEFLY(nemesis -> nemesis.pauseBriefly(nemesis.master())),
    PAUSE_FOLLOWER(nemesis -> nemesis.pauseUntilOthersServe(nemesis::follower)),
    PAUSE_FOLLOWER_BRIEFLY(nemesis -> nemesis.pauseBriefly(nemesis.follower())),
    ISOLATE_MASTER(nemesis -> nemesis.isolateUntilOthersServe(nemesis::master)),
    ISOLATE_FOLLOWER(nemesis -> nemesis.isolateUntilOthersServe(nemesis::follower)),
    CUT_ONE_LINK(Nemesis::cutOneLink),
    CUT_ONE_WAY(Nemesis::cutOneWay),
    TERMINATE_MASTER(nemesis -> nemesis.terminate(nemesis.master())),
    TERMINATE_FOLLOWER(nemesis -> nemesis.terminate(nemesis.follower())),
    HAND_OVER(Nemesis::handOver),
    EMPTY_MASTER(nemesis -> nemesis.loseData(nemesis::master, Node::emptyStore)),
    EMPTY_FOLLOWER(nemesis -> nemesis.loseData(nemesis::follower, Node::emptyStore)),
    ROLL_BACK_MASTER(nemesis -> nemesis.loseData(nemesis::master, Node::rollBackStore)),
    ROLL_BACK_FOLLOWER(nemesis -> nemesis.loseData(nemesis::follower, Node::rollBackStore));

    private final Consumer<Nemesis> action;

    Fault(Consumer<Nemesis> action) {
        this.action = action;
    }

    void inflict(Nemesis nemesis) {
        action.accept(nemesis);
    }
}
