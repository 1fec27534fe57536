import { init } from "echarts";
import { useLayoutEffect, useRef, useState } from "react";
import { Notice } from "../widgets/feedback";
import { useLook } from "./look";
import { chartOption } from "./option";
import type { Widget } from "./types";
import type { Data } from "./values";

export function Chart({ widget, data }: { widget: Widget; data: Data }) {
  const box = useRef<HTMLDivElement>(null);
  const [failure, setFailure] = useState<string | null>(null);
  const look = useLook();
  useLayoutEffect(() => {
    const target = box.current as HTMLDivElement;
    const chart = init(target, null, { renderer: "svg" });
    const observer = new ResizeObserver(() => {
      if (target.clientWidth !== chart.getWidth() || target.clientHeight !== chart.getHeight())
        chart.resize();
    });
    try {
      chart.setOption(chartOption(widget, data, look));
      observer.observe(target);
      setFailure(null);
    } catch (error) {
      setFailure((error as Error).message);
    }
    return () => {
      observer.disconnect();
      chart.dispose();
    };
  }, [widget, data, look]);
  return (
    <>
      {failure && (
        <Notice tone="error">ECharts can't draw this. Check the widget's options. ({failure})</Notice>
      )}
      <div ref={box} className="chart" />
    </>
  );
}
