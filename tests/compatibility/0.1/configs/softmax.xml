<harmonium>
  <data train="train.csv" test="test.csv" label="last"/>
  <preprocess><rescale/><binarize/></preprocess>
  <model><hidden type="softmax" units="6" classes="3"/></model>
  <train epochs="3" batch="10" sampler="pmcmc" statistics="enhanced"/>
  <evaluate><exact/></evaluate>
</harmonium>
